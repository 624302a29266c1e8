// Parquet, against DuckDB. The files of apache/parquet-testing are read too if they are in ../shared/data/parquet.

import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { ROOT } from '../../scripts/shell.mjs';
import { askDuckDb, askQuern, difference } from '../differential/answers.mjs';
import { connectDuckDb } from '../differential/engines.mjs';
import { Host, sendRange } from '../http/host.mjs';
import { refused, rowsOf, scalar } from '../support/scenarios/check.mjs';
import { serve } from '../support/server.mjs';
import { exported, fixture, memoryDatabase, read, scratchFolder, survivesDamage, typesOf } from './support.mjs';

const [db, duckdb, folder] = [await memoryDatabase(), await connectDuckDb(), scratchFolder()];
after(() => duckdb.closeSync());

async function written(name, sql, options = '') {
  const path = join(folder, `${name}.parquet`);
  await duckdb.run(`copy (${sql}) to '${path}' (format parquet${options})`);
  return path;
}

/** One of DuckDB's values, in the forms of `FORMS`. */
function plain(value) {
  if (value === null || typeof value !== 'object') return value;
  if (value.items) return value.items.map(plain);
  if (Array.isArray(value.entries)) {
    const pairs = value.entries.map((entry) => ({ key: plain(entry.key), value: plain(entry.value) }));
    const isObject = pairs.length > 0 && pairs.every(({ key }) => typeof key === 'string');
    return isObject ? Object.fromEntries(pairs.map((pair) => [pair.key, pair.value])) : pairs;
  }
  if (value.entries) return Object.fromEntries(Object.entries(value.entries).map(([name, own]) => [name, plain(own)]));
  if (value.bytes) return Uint8Array.from(value.bytes);
  return /Timestamp/.test(value.constructor.name)
    ? String(value).replace(' ', 'T').replace(/\+00$/, '')
    : String(value);
}

const FORMS = { decimals: 'string' };
/** Integers come in several forms on either side. */
const spelled = (rows) =>
  JSON.stringify(rows, (_, value) => (['bigint', 'number'].includes(typeof value) ? String(value) : value));

async function expectValues(path) {
  await duckdb.run("set timezone = 'UTC'").catch(() => {});
  const expected = spelled((await duckdb.runAndReadAll(`from '${path}'`)).getRows().map((row) => row.map(plain)));
  await db.import('copy', pathToFileURL(path), { replace: true });
  await db.attach('in_place', pathToFileURL(path));
  try {
    for (const table of ['copy', 'in_place'])
      assert.equal(spelled((await db.sql(`from ${table}`)).rows(FORMS).map(Object.values)), expected);
  } finally {
    await db.detach('in_place');
  }
}

const shared = join(ROOT, '../shared/data/parquet');
for (const name of existsSync(shared) ? readdirSync(shared) : []) {
  test(`${name} gives DuckDB's values`, () => expectValues(join(shared, name)));
}

const TYPES = `select i % 2 = 0 as flag, (i - 50)::tinyint as tiny, i::uinteger * 40000000 as unsigned, i / 8 as double,
  (i / 4)::float as float, (i / 7)::decimal(4, 2) as short, (i * 1e20 + 0.5)::decimal(30, 3) as long,
  if(i % 3 = 0, null, 'Zoë ' || i % 5) as text, ('\\x00' || i)::blob as bytes, date '1999-12-25' + i::int as day,
  time '01:02:03.5' + to_minutes(i) as clock, timestamp '1969-12-31 23:59:59.999999' + to_days(i::int) as moment,
  null::date as nothing from range(100) t(i)`;

for (const compression of ['uncompressed', 'snappy', 'zstd', 'gzip', 'lz4']) {
  test(`every type is read and written, with ${compression}`, async () => {
    const path = await written(compression, TYPES, `, compression ${compression}`);
    await expectValues(path);
    const again = join(folder, 'again.parquet');
    writeFileSync(
      again,
      await exported(db, 'copy', { format: 'parquet', compression: compression.replace('uncompressed', 'none') }),
    );
    await expectValues(again);
    const differing = await duckdb.runAndReadAll(
      `(from '${path}' except from '${again}') union (from '${again}' except from '${path}')`,
    );
    assert.deepEqual(differing.getRows(), []);
  });
}

test('nested values, identifiers and intervals arrive whole', async () => {
  const path = await written(
    'nested',
    `select [i, null] as list, {'a': {'b': ['x' || i]}, 'day': date '2024-02-29'} as record, map {'k': 1.5} as by_name,
     map {1: [true]} as by_number, '00000000-0000-0000-0000-00000000000a'::uuid as id, 'b'::enum('a', 'b') as kind,
     18446744073709551615::ubigint as most from range(3) t(i)`,
  );
  await expectValues(path);
  assert.deepEqual(Object.values(typesOf(await db.table('copy').describe())), [
    ...Array(4).fill('any'),
    'text',
    'text',
    'decimal(20,0)',
  ]);
  const { rows } = await read(
    db,
    pathToFileURL(await written('interval', "select interval '14 months 3 days 1 second' as i")),
  );
  assert.deepEqual(rows, [{ i: '1 year 2 months 3 days 00:00:01' }]);
});

const LARGE = `select i as id, (hash(i) % 1000)::int as shuffled, if(i % 11 = 0, null, 'city ' || (hash(i) >> 9) % 40) as city,
  md5(i::text) as label, if(i = 250000, 'nan'::double, i / 4) as x, (i / 100)::decimal(9, 2) as price,
  date '2020-01-01' + (i // 1000)::int as day, if(i < 200000, null, i % 3) as late from range(400000) t(i)`;

const QUERIES = [
  'select count(*), count(city), count(late), sum(id), min(label), max(price) from t',
  "select city, count(*), sum(price) from t where shuffled < 100 and day >= '2020-06-01' group by city",
  'from t where id = 123456',
  `from t where label = '${'e10adc3949ba59abbe56e057f20f883e'}'`,
  'select id from t where x > 1e9',
  'select count(*) from t where late is null',
  'select count(*) from t where city is null and price between 999.99 and 1000.2',
  'select id, label from t order by shuffled desc, id limit 5',
  'select id from t order by x desc limit 2',
  'select id from t limit 3 offset 300000',
  'select count(*), max(b.label) from t a join t b on a.shuffled = b.id where a.id < 5000',
];

for (const groupRows of [20_480, 2_000_000]) {
  test(`queries in place give DuckDB's answers, with row groups of ${groupRows}`, async () => {
    const path = await written('large', LARGE, `, row_group_size ${groupRows}`);
    await duckdb.run(`create or replace table t as from '${path}'`);
    // The limit cuts a long row group into parts.
    const small = await memoryDatabase({ memoryLimit: 64e6 });
    await small.attach('t', pathToFileURL(path));
    for (const sql of QUERIES) {
      for (const options of [{}, { pruning: false, threads: false }])
        assert.equal(
          difference(await askQuern(small, sql, options), await askDuckDb(duckdb, sql), /order by/.test(sql)),
          undefined,
          sql,
        );
    }
    await small.table('t').createIndex('by_label', { on: 'label', kind: 'hash' });
    assert.equal(
      difference(await askQuern(small, QUERIES[3], { indexes: 'always' }), await askDuckDb(duckdb, QUERIES[3])),
      undefined,
    );
    await db.import('t', await small.export('t', { format: 'parquet' }), { replace: true });
    assert.equal(difference(await askQuern(db, QUERIES[0]), await askDuckDb(duckdb, QUERIES[0])), undefined);
  });
}

test('over HTTP only the row groups and columns that are needed are read, and once', async (t) => {
  const bytes = readFileSync(await written('remote', LARGE, ', row_group_size 20480'));
  const host = Object.assign(new Host(), { answer: (request, response) => sendRange(request, response, bytes) });
  const server = await serve({ handle: (request, response) => host.handle(request, response).then(() => true) });
  t.after(server.close);
  assert.equal((await db.attach('remote', new URL(`${server.url}/t.parquet`))).rows, 400_000);
  assert.equal(host.requests.length, 2);
  const share = async (sql) => (await db.sql(sql)).stats.bytesRead / bytes.length;
  assert.equal(await share('select count(*) from remote'), 0);
  assert.ok((await share('from remote where id = 123456')) < 0.06);
  assert.ok((await share('select city, count(*) from remote group by city')) < 0.03);
  assert.equal(await share('select max(city) from remote'), 0);
  // Only the label's own row group is read for the other columns.
  await db.sql('select max(label) from remote');
  assert.ok((await share("from remote where label = 'c4ca4238a0b923820dcc509a6f75849b'")) < 0.02);
});

test('a file of the database is read by SQL and by SPL, and an empty one keeps its columns', async () => {
  await db.files.write(
    'in/a.parquet',
    await db.export({ sql: 'select 1.50 as a, 2 as A where false' }, { format: 'parquet' }),
  );
  assert.deepEqual(typesOf(await db.sql("from 'in/a.parquet'")), { a: 'decimal(3,2)', A_1: 'integer' });
  await db.files.write('in/a.parquet', await db.export({ sql: "select 7 as a, 'x' as b" }, { format: 'parquet' }));
  assert.equal(await scalar(db, "select a from 'in/a.parquet'"), 7);
  assert.equal(await db.spl('=file("in/a.parquet").open().cursor(a;b=="x").fetch().a'), 7);
});

test('nanoseconds are never cut unless that is asked for', async () => {
  await refused(
    db.import('t', fixture('nanos.parquet'), { replace: true }),
    'conversion',
    /nanos.parquet: column "t".*finer than/,
  );
  const first = async (type) => (await read(db, fixture('nanos.parquet'), { types: { t: type } })).rows[0].t;
  assert.deepEqual(
    [await first('timestamp'), await first('integer')],
    ['2023-11-14T22:13:20.123456', 1700000000123456789n],
  );
  await db.attach('nanos', fixture('nanos.parquet'), { types: { t: 'integer' } });
  assert.deepEqual(await rowsOf(db, 'select x from nanos where t = 1700000000123456789'), [{ x: 1 }]);
  assert.deepEqual(await rowsOf(db, 'select x from nanos where x > 5'), [{ x: NaN }]);
});

test('what cannot be read is refused by name', async () => {
  await refused(db.attach('b', fixture('brotli.parquet')), 'unsupported', /brotli.parquet: column "a".*BROTLI/);
  await refused(db.import('b', fixture('nanos.parquet'), { delimiter: ';' }), 'argument', /delimiter.*parquet/);
  await refused(db.import('b', fixture('nanos.parquet').slice(0, -1)), 'format', /cut short/);
  await refused(db.import('b', new Blob(['a,b\n1,2\n']), { format: 'parquet' }), 'format', /not Parquet/);
});

test('a damaged file gives rows or an error, and never a fault', async () => {
  const inPlace = async (file) => {
    await db.attach('bad', file);
    await db.sql('from bad').finally(() => db.detach('bad'));
  };
  const sql = `select *, [text, null] as list, {'a': tiny} as record from (${TYPES})`;
  for (const options of ['uncompressed', 'zstd, parquet_version v2'])
    await survivesDamage(
      db,
      Uint8Array.from(readFileSync(await written('damaged', sql, `, compression ${options}`))),
      300,
      inPlace,
    );
});
