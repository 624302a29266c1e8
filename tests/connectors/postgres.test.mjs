import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { open } from 'quern';
import { postgres } from 'quern/connectors';
import { ROOT } from '../../scripts/shell.mjs';
import { refused, rowsOf, scalar } from '../support/scenarios/check.mjs';
import { checks, fill } from '../support/scenarios/connectors.mjs';
import { findPostgres, startPostgres } from './servers.mjs';

const bin = findPostgres();

describe('PostgreSQL through pg', { skip: !bin && !process.env.CI && 'initdb was not found' }, () => {
  let server, pool, db;
  before(async () => {
    server = await startPostgres(bin);
    pool = new pg.Pool({ host: '127.0.0.1', port: server.port, user: 'quern', database: 'postgres' });
    // The server may stop before the last client has hung up.
    pool.on('error', () => {});
    db = await open({ storage: 'memory', threads: 2 });
    db.connect('shop', postgres(pool));
    await fill(db, { text: 'text', bytes: 'bytea' });
  });
  after(async () => {
    await db.close();
    // This waits for ever if a connection was not given back.
    await pool.end();
    await server.stop();
  });

  async function untilNothingSleeps() {
    const sleeping = "select 1 from pg_stat_activity where wait_event = 'PgSleep'";
    while ((await pool.query(sleeping)).rowCount > 0 || pool.idleCount < pool.totalCount) await sleep(20);
  }

  for (const [title, check] of Object.entries(checks)) test(title, () => check(db));

  test('dates and long numbers keep their values, whatever zone the server is in', async () => {
    await pool.query(`create schema "A b"; create table "A b".log as select date '2020-02-29' d, time '01:02:03.000004' t,
      timestamp '2020-01-01 00:00:00.000001' plain, timestamptz '2020-01-01 00:00:00Z' zoned, true ok,
      12345678901234567890.12::numeric(22,2) big, 'NaN'::float8 odd, '{"a": 1}'::json doc, 7::int2 small`);
    const filter =
      "zoned = timestamp '2020-01-01' and plain > timestamp '2020-01-01' and d < date '2020-03-01' and small < 70000";
    assert.deepEqual(await rowsOf(db, `from shop."A b".log where ${filter} and doc <> '' and big > 1.5 and ok`), [
      {
        d: '2020-02-29',
        t: '01:02:03.000004',
        plain: '2020-01-01T00:00:00.000001',
        zoned: '2020-01-01T00:00:00',
        ok: true,
        big: '12345678901234567890.12',
        odd: Number.NaN,
        doc: '{"a": 1}',
        small: 7,
      },
    ]);
  });

  test('a value that its column would round is refused', async () => {
    await pool.query('create table thirds as select 1::numeric / 3 as part');
    await refused(db.sql('from shop.thirds'), 'type', /"part".*decimal/);
    await refused(db.sql('from shop.none'), 'not_found', /shop has no table "none"/);
  });

  test('a connection that the server drops fails only its own call', async () => {
    await refused(
      db.spl('=connect("shop").query("select pg_terminate_backend(pg_backend_pid())")'),
      'connector',
      /terminat/,
    );
  });

  test('many rows come whole', async () => {
    await pool.query('create table many as select n, n::text as label from generate_series(1, 250000) n');
    assert.equal(await scalar(db, 'select sum(n + length(label)) from shop.many'), 31_250_125_000 + 1_388_895);
  });

  test('tasks run at once, and more statements than threads wait their turn', async () => {
    // The first two can only end together.
    await pool.query(`create function meet(own int) returns int language plpgsql as $$ begin
      perform pg_advisory_lock(own);
      while (select count(*) from pg_locks where locktype = 'advisory') < 2 loop perform pg_sleep(0.01); end loop;
      return own; end $$`);
    assert.deepEqual(await db.spl('fork to(5)\t=connect("shop").query@x1("select meet(?)",A1)\n=A1'), [1, 2, 3, 4, 5]);
  });

  test('a failing task cancels the others, and so does an abort', { timeout: 20_000 }, async () => {
    const tasks = 'fork ["select pg_sleep(600)","select pg_sleep(0.1)::text::int"]\t=connect("shop").query(A1)';
    await refused(db.spl(tasks), 'connector', /invalid input/);
    await untilNothingSleeps();
    for (const first of ['/reads', '>file("a").write("")']) {
      const script = `${first}\n=connect("shop").query("select pg_sleep(600)")`;
      await assert.rejects(db.spl(script, { signal: AbortSignal.timeout(200) }), { name: 'TimeoutError' });
      await untilNothingSleeps();
    }
  });

  test("the example merges today's rows with history", async () => {
    await pool.query(
      "create table orders as select date '2026-12-31' + n as day, n as amount from generate_series(0, 2) n",
    );
    const months = await db.spl(readFileSync(join(ROOT, 'examples/connected/history-and-today.spl'), 'utf8'));
    assert.deepEqual(months.rows().slice(-2), [
      { year: 2026, month: 12, amount: 300 },
      { year: 2027, month: 1, amount: 3 },
    ]);
  });
});
