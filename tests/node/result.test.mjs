import assert from 'node:assert/strict';
import { test } from 'node:test';
import { tableFromIPC } from '@uwdata/flechette';
import { open } from 'quern';
import { refused, scalar } from '../support/scenarios/check.mjs';

test('Arrow IPC holds every type at its full width', async (t) => {
  const db = await open({ storage: 'memory' });
  t.after(() => db.close());
  const row = {
    i: -5,
    wide: -(2 ** 40),
    big: 2n ** 62n,
    x: 0.5,
    s: 'é',
    b: true,
    bytes: Uint8Array.of(7),
    list: [1n << 60n],
  };
  await db.import('t', [row, {}]);
  const sql = `select *, cast(i as decimal(9,2)) price, cast(big as decimal(38,10)) long, date '1969-12-31' d,
    time '00:00:01.5' t, timestamp '2020-01-01 00:00:00.000001' ts, null nothing from t`;
  const read = async (text) => {
    const options = { useBigInt: true, useDecimalInt: true, useBigIntTimestamp: true };
    return tableFromIPC((await db.sql(text)).toArrowIPC(), options);
  };
  const table = await read(sql);
  const constants = { d: -86_400_000, t: 1_500_000n, ts: 1_577_836_800_000_001n, nothing: null };
  const first = {
    ...row,
    i: -5n,
    wide: -(2n ** 40n),
    list: `[${1n << 60n}]`,
    price: -500n,
    long: 2n ** 62n * 10n ** 10n,
  };
  const nulls = Object.fromEntries(Object.keys(first).map((name) => [name, null]));
  assert.deepEqual(table.toArray(), [
    { ...first, ...constants },
    { ...nulls, ...constants },
  ]);

  const empty = await read(`${sql} where false`);
  assert.deepEqual([empty.numRows, empty.schema.fields], [0, table.schema.fields]);
});

test('a result past the memory limit is refused, and can be streamed', async (t) => {
  const db = await open({ storage: 'memory' });
  await db.import('t', { x: new Float64Array(2_000_000) });
  const file = await new Response(await db.export('t')).blob();
  await db.close();

  const small = await open({ storage: 'memory', memoryLimit: 30_000_000, threads: 2 });
  t.after(() => small.close());
  await small.attach('t', file);
  const sql = 'select x + 1, x + 2, x + 3 from t';
  await refused(small.sql(sql), 'memory', /memoryLimit/);
  let rows = 0;
  for await (const batch of small.stream(sql)) rows += batch.numRows;
  assert.equal(rows, 2_000_000);
});

test('memory levels off when a table is loaded and dropped again and again', async (t) => {
  const db = await open({ storage: 'memory', threads: 1 });
  t.after(() => db.close());
  const id = Float64Array.from({ length: 50_000 }, (_, row) => Math.sqrt(row));
  const memoryAfter = async (rounds) => {
    for (let round = 0; round < rounds; round++) {
      await db.import('t', { id });
      assert.equal(await scalar(db, 'select count(distinct id) from t'), id.length);
      for await (const _ of db.stream('from t')) break;
      await db.table('t').drop();
    }
    return (await db.usage()).memory;
  };
  const early = await memoryAfter(10);
  assert.ok((await memoryAfter(60)) < early + 4_000_000);
});
