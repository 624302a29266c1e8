// Bin files and composite tables that esProc wrote. Larger ones are read too if they are in ../shared/esproc/files.

import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { gunzipSync } from 'node:zlib';
import { open } from 'quern';
import { makeRand } from '../../bench/data/random.mjs';
import { ROOT } from '../../scripts/shell.mjs';
import { refused } from '../support/scenarios/check.mjs';
import { parseRange, serve } from '../support/server.mjs';

const shared = join(ROOT, '../shared/esproc/files');
const folders = [join(import.meta.dirname, 'files'), shared, join(shared, 'synthetic')].filter(existsSync);
const files = new Map(folders.flatMap((folder) => readdirSync(folder).map((name) => [name, join(folder, name)])));
const db = await open({ storage: 'memory', threads: 2 });
after(() => db.close());

const FORMS = { integers: 'bigint', decimals: 'string' };
const bytesOf = (name) =>
  Uint8Array.from((name.endsWith('.gz') ? gunzipSync : Buffer.from)(readFileSync(files.get(name))));
const expectedOf = (name) => JSON.parse(readFileSync(files.get(`${name}.expected.json`), 'utf8'));

/** A cell of an expected file, as a script gives it. */
function plain(cell) {
  if (Array.isArray(cell)) return cell.map(plain);
  const record = (values) => Object.fromEntries(cell.fields.map((name, at) => [name, plain(values[at])]));
  if (cell?.fields) return cell.rows ? cell.rows.map(record) : record(cell.values);
  if (typeof cell !== 'string') return cell;
  const [, type, text] = /^(\w+):(.*)$/s.exec(cell);
  if (type === 'int' || type === 'long') return BigInt(text);
  if (type === 'blob' || type === 'serial') return Uint8Array.from(Buffer.from(text, 'hex'));
  if (type.endsWith('time')) return text.replace(' ', 'T').replace(/\.0+$|(?<=\.\d*[1-9])0+$/, '');
  return type === 'float' ? Number(text) : text;
}

/** `rows` is an expression of a script, which gives a table or null. */
async function expectRows(rows, expected, params) {
  const ends = expected.all_rows ? 'A1' : 'A1.to(20)|A1.to(max(1,A1.len()-19),A1.len())';
  const summed = expected.columns.filter(({ types, sum }) => sum && types.every((type) => /int|long/.test(type)));
  const script = `=[]|${rows}
return A1.len(),(${ends}).(~.array()),names.(eval("A1.count(#"/#/"==null)")),summed.(eval("A1.sum(decimal("/~/"))"))`;
  const [names, options] = [(columns) => columns.map(({ name }) => name), { ...FORMS, timeZone: expected.time_zone }];
  const found = await db.spl(script, {
    ...options,
    params: { ...params, names: names(expected.columns), summed: names(summed) },
  });
  assert.deepEqual(found, [
    BigInt(expected.row_count),
    (expected.all_rows ?? [...expected.first_rows, ...(expected.last_rows ?? [])]).map(plain),
    expected.columns.map((column) => BigInt(column.null_count)),
    summed.map(({ sum }) => sum),
  ]);
}

for (const path of [...files.keys()].filter((name) => name.endsWith('.btx'))) {
  test(`${path} gives its values, also once it is written again`, async () => {
    const expected = expectedOf(path);
    await db.files.write(path, bytesOf(path));
    await expectRows('file(path).cursor@bm(;3).fetch()', expected, { path });
    await db.spl('>file(path).export@z(file(path).import@b())', { params: { path }, timeZone: expected.time_zone });
    await expectRows('file(path).import@b()', expected, { path });
  });
}

for (const path of [...files.keys()].filter((name) => /\.ctx(\.gz)?$/.test(name))) {
  test(`${path} gives its values, as a file and when it is imported`, async () => {
    const expected = expectedOf(path);
    await db.files.write(path, bytesOf(path));
    await db.import('copy', bytesOf(path), { replace: true });
    if (expected.includes_supplement) {
      await db.files.write(`${path}.ext`, bytesOf(`${path}.ext`));
      await db.table('copy').append(bytesOf(`${path}.ext`));
    }
    for (const table of ['file(path).open()', 'file("copy").open()']) {
      await expectRows(`${table}.import()`, expected, { path });
      for (const [child, own] of Object.entries(expected.attached ?? {}))
        await expectRows(`${table}.attach(${child}).import()`, own, { path });
    }
  });
}

test('a file group is read zone after zone', { skip: !files.has('1.zones.ctx') }, () =>
  expectRows('file("zones.ctx":to(3)).open().cursor().fetch()', expectedOf('zones.ctx')),
);

test('a composite table is attached, and one with a password or a later version is refused', async () => {
  const bytes = bytesOf('col_attached_modified.ctx.gz');
  const { children } = await db.attach('orders', bytes);
  assert.ok((await db.sql(`from ${children[0]}`)).numRows > 0);
  await refused(db.import('t', bytes, { layout: 'row' }), 'argument', /attached tables/);
  await refused(db.import('t', bytes.with(29, 5)), 'unsupported', /file version 5/);
  await refused(db.import('t', bytes.with(72, 0xa1)), 'unsupported', /password/);
});

test('a damaged file gives rows or an error, and never a fault', async () => {
  const below = makeRand(1);
  const names = [
    'types.btx',
    'segmented_small.btx',
    'types_col.ctx.gz',
    'row_modified.ctx.gz',
    'col_attached_modified.ctx.gz',
  ];
  for (let round = 0; round < 750; round++) {
    const whole = bytesOf(names[round % names.length]);
    const bytes = round % 7 ? whole : whole.subarray(0, below(whole.length));
    for (let count = round % 7; count > 0; count--) bytes[below([400, 20_000, bytes.length][round % 3])] = below(256);
    await db.files.write('bad.file', bytes);
    for (const read of [() => db.spl('=file("bad.file").import@b().len()'), () => db.sql('from "bad.file"')])
      await read().catch((error) => assert.match(`${error.code} ${error.message}`, /^(?!internal).*bad\.file/s));
  }
});

test('iselect over HTTP reads a small part of the file', async (t) => {
  await db.spl('=file("big.btx").export@z(2000000.new(~*2:id,"row "/~:label))');
  const file = Buffer.from(await new Response(await db.files.read('big.btx')).arrayBuffer());
  let sent = 0;
  const handle = (request, response) => {
    const { start: first, end: last } = parseRange(request.headers.range, file.length);
    sent += last + 1 - first;
    response.writeHead(206, { 'content-range': `bytes ${first}-${last}/${file.length}` });
    return Boolean(response.end(file.subarray(first, last + 1)));
  };
  const server = await serve({ handle });
  t.after(() => server.close());
  await db.attach('remote.btx', new URL(`${server.url}/big.btx`));
  const labels = await db.spl('=file("remote.btx").iselect@b([3999998,7,246],id).fetch().(label)');
  assert.deepEqual(labels, ['row 123', 'row 1999999']);
  assert.ok(sent < file.length / 20, `${sent} of ${file.length} bytes`);
});
