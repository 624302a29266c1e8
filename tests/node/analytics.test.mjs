import assert from 'node:assert/strict';
import { copyFile, mkdtemp, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { open } from 'quern';

const DIST = new URL('../../dist/', import.meta.url);
const TABLE = 'create table t as select 1 as n, 5 as sample union all select 2, 5';

async function temporary(t) {
  const folder = await mkdtemp(join(tmpdir(), 'quern-analytics-'));
  t.after(() => rm(folder, { recursive: true }));
  return folder;
}

const firstValue = async (db, sql) => Object.values((await db.sql(sql)).rows()[0])[0];

/** Each is the first use of the module that is loaded for it. */
const FIRST_USES = [
  ['with c as (from t) select sum(n) from c', 3],
  ['select (select max(n) from t)', 2],
  ['select count(*) from t, (select t.n + 1)', 2],
  ['select rank() over (order by n desc) from t order by n', 2],
  ['select median(n) from t', 1.5],
  ['select sum(n order by n) from t', 3],
  ['select sum(n) from t group by rollup(sample)', 3],
  ['select grouping(n) from t group by n', 0],
  ['select distinct on (sample) n from t order by sample, n desc', 2],
  ['select sample from t except all select 5', 5],
  ['select count(*) from t a asof join t b on a.n > b.n', 1],
  ['values (4)', 4],
  ['select count(*) from range(9)', 9],
  ["select 'a' ~ 'a'", true],
  ["select 'a' similar to 'b'", false],
  ["select count(*) from t a join t b on regexp_matches(a.n::text, '1')", 2],
  [`select '[7]'->>0`, '7'],
  ["select hour(to_timestamp(0) at time zone 'Asia/Tokyo')", 9],
  ['describe t', 'n'],
  ['summarize t', 'n'],
  ['show tables', 't'],
  ['create view v as from t; select sum(n) from v', 3],
  ['delete from t where n in (select 1)', 1],
  ['insert into t values (gcd(4, 6), 1)', 1],
];

test('each kind of analytic query loads its code', async () => {
  for (const [sql, value] of FIRST_USES) {
    const db = await open({ storage: 'memory', threads: 1 });
    await db.sql(TABLE);
    assert.equal(await firstValue(db, sql).finally(() => db.close()), value, sql);
  }
});

test('plain queries do without that code, and others work once it can be had', async (t) => {
  const [folder, files] = [await temporary(t), await readdir(DIST)];
  const copy = (wanted) =>
    Promise.all(files.filter(wanted).map((file) => copyFile(new URL(file, DIST), join(folder, file))));
  await copy((file) => /\.(js|wasm)$/.test(file) && !file.includes('analytics'));
  const db = await open({ storage: 'memory', assets: pathToFileURL(`${folder}/`) });
  t.after(() => db.close());
  await db.sql(TABLE);
  await db.sql('update t set n = n + 1; create index i on t (n) where sample > 0');
  const plain =
    'select avg(a.n), count(distinct b.n) from (from t limit 5) a join t b using (n) group by all order by 1';
  assert.equal(await firstValue(db, plain), 2.5);
  await assert.rejects(db.sql('delete from t where n in (select 2)'), /analytics\.wasm/);
  await copy((file) => file.includes('analytics'));
  assert.equal(await firstValue(db, 'select (select count(*) from t)'), 2);
});

test('a view is stored, and sees the writes that were begun before it was read', async (t) => {
  const name = await temporary(t);
  const first = await open({ name });
  await first.sql(`${TABLE}; create view "Σ v"(total) as select sum(n) from t -- all of it`);
  await first.sql('create view v as from "Σ v"');
  const appended = first.table('t').append([{ n: 10, sample: 0 }]);
  assert.equal(await firstValue(first, 'from v'), 13);
  await appended;
  await first.close();
  const second = await open({ name, readOnly: true });
  assert.deepEqual((await second.sql('from v')).rows(), [{ total: 13 }]);
  await assert.rejects(second.sql('drop view v'), { code: 'read_only' });
  await second.close();
});

test('EXPLAIN ANALYZE gives each operator its rows and time', async (t) => {
  const db = await open({ storage: 'memory' });
  t.after(() => db.close());
  await db.sql('create table n as from range(1000)');
  const plan = await firstValue(db, 'explain analyze select range % 7, count(*) from n where range < 100 group by 1');
  assert.match(plan, /^Aggregate .*\(rows: 7, ms: [\d.]+\)\n {2}Scan n .*\(rows: 100, ms: [\d.]+\)\n/);
});

test('EXPLAIN ANALYZE counts the pages that order and indexes skip', async (t) => {
  const db = await open({ storage: 'memory' });
  t.after(() => db.close());
  await db.sql('create table n as select range as id, range * 7919 % 819200 as code from range(819200)');
  const skipped = async (where, options) => {
    const [plan] = (await db.sql(`explain analyze select id from n where ${where}`, [], options)).column('plan');
    return /Skips (\d+) of (\d+) pages/.exec(plan).slice(1).map(Number);
  };
  assert.deepEqual(await skipped('id between 9000 and 9100'), [99, 100]);
  assert.deepEqual(await skipped('id between 9000 and 9100', { pruning: false }), [0, 100]);
  await db.sql('create index by_code on n (code)');
  assert.deepEqual(await skipped('code = 400000', { indexes: false }), [0, 200]);
  assert.deepEqual(await skipped('code = 400000', { indexes: 'always' }), [198, 200]);
});

test("a write's statistics count what it read", async (t) => {
  const db = await open({ storage: 'memory' });
  t.after(() => db.close());
  await db.sql('create table n as from range(1000)');
  assert.equal((await db.sql('create table m as from n')).stats.rowsScanned, 1000);
  assert.equal((await db.sql('drop table m; select sum(range) from n')).stats.rowsScanned, 1000);
});

test('ANY and ALL take an array as a parameter', async (t) => {
  const db = await open({ storage: 'memory' });
  t.after(() => db.close());
  await db.sql(
    "create table t as select range id, 'n' || range s, range / 2 x, date '2024-01-01' + range d from range(5)",
  );
  const ids = async (where, list) => [
    ...(await db.sql(`select id from t where ${where} order by id`, [list])).column(0),
  ];
  assert.deepEqual(await ids('id = any(?)', [3, 1, 3, 2.5, null]), [1, 3]);
  assert.deepEqual(await ids('s = any(?)', ['n4', "' or true --"]), [4]);
  assert.deepEqual(await ids('x = any(?)', [0.5, 2]), [1, 4]);
  assert.deepEqual(await ids('d = any(?)', ['2024-01-02']), [1]);
  assert.deepEqual(await ids('d = any(?)', [new Date('2024-01-03')]), [2]);
  assert.deepEqual(await ids('id <> all(?)', [0, 1, 2]), [3, 4]);
  assert.deepEqual(await ids('id <> all(?)', [0, null]), []);
  assert.deepEqual(await ids('id <> all(?)', []), [0, 1, 2, 3, 4]);
  assert.deepEqual(await ids('id = any(?)', []), []);
  assert.deepEqual(
    await ids(
      'id = any(?)',
      Array.from({ length: 100_000 }, (_, at) => 2 * at),
    ),
    [0, 2, 4],
  );
  await assert.rejects(ids('id in (?)', [1]), /write = ANY/);
  await assert.rejects(ids('id = any(?)', 1), /an array/);
  await assert.rejects(ids('id > any(?)', [1]), { code: 'unsupported' });
});

test('a recursion without end can be aborted', async (t) => {
  const db = await open({ storage: 'memory' });
  t.after(() => db.close());
  const endless = 'with recursive r(n) as (select 1 union all select n + 1 from r) select count(*) from r';
  await assert.rejects(db.sql(endless, [], { signal: AbortSignal.timeout(300) }), { name: 'TimeoutError' });
  assert.equal(await firstValue(db, 'select 1'), 1);
});
