// Bin files that esProc wrote. Larger ones are read too if they are in ../shared/esproc/files.

import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { open } from 'quern';
import { makeRand } from '../../bench/data/random.mjs';
import { ROOT } from '../../scripts/shell.mjs';
import { parseRange, serve } from '../support/server.mjs';

const folders = [join(import.meta.dirname, 'files'), join(ROOT, '../shared/esproc/files')].filter(existsSync);
const files = new Map(folders.flatMap((folder) => readdirSync(folder).map((name) => [name, join(folder, name)])));
const db = await open({ storage: 'memory', threads: 2 });
after(() => db.close());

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

for (const [name, path] of [...files].filter(([name]) => name.endsWith('.btx'))) {
  test(`${name} gives its values, also once it is written again`, async () => {
    const expected = JSON.parse(readFileSync(`${path}.expected.json`, 'utf8'));
    const rows = expected.all_rows ?? [...expected.first_rows, ...expected.last_rows];
    const ends = expected.all_rows ? 'A2' : 'A2.to(20)|A2.to(max(1,A2.len()-19),A2.len())';
    const options = { timeZone: expected.time_zone, integers: 'bigint', decimals: 'string' };
    await db.files.write(name, readFileSync(path));
    for (const first of ['/as it is', '>file(name).export@z(file(name).import@b())']) {
      const script = `${first}\n=file(name).cursor@bm(;3).fetch()\nreturn A2.len(),(${ends}).(~.array())`;
      const found = await db.spl(script, { ...options, params: { name } });
      assert.deepEqual(found, [BigInt(expected.row_count), rows.map(plain)]);
    }
  });
}

test('a damaged bin file gives rows or an error, and never a fault', async () => {
  const below = makeRand(1);
  for (let round = 0; round < 600; round++) {
    const whole = Uint8Array.from(readFileSync(files.get(['types.btx', 'segmented_small.btx'][round % 2])));
    const bytes = round % 5 ? whole : whole.subarray(0, below(whole.length));
    for (let count = round % 5; count > 0; count--) bytes[below(round % 3 ? bytes.length : 60)] = below(256);
    await db.files.write('bad.btx', bytes);
    for (const read of [() => db.spl('=file("bad.btx").import@b().len()'), () => db.sql('from "bad.btx"')])
      await read().catch((error) => assert.match(`${error.code} ${error.message}`, /^(?!internal).*bad\.btx/s));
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
