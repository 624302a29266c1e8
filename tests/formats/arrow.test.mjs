import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as flechette from '@uwdata/flechette';
import * as arrow from 'apache-arrow';
import { refused, rowsOf } from '../support/scenarios/check.mjs';
import { exported, fixture, memoryDatabase, read, survivesDamage } from './support.mjs';

const db = await memoryDatabase();

const COLUMNS = {
  id: Int32Array.of(1, -2, 3),
  big: BigInt64Array.of(2n ** 62n, 0n, -1n),
  x: [0.5, null, -0],
  name: ['Zoë', null, 'Zoë'],
  flag: [true, false, null],
  at: [new Date('2024-02-29T01:02:03.004Z'), null, new Date(0)],
  tags: [['a', 'b'], [], null],
  point: [{ x: 1.5 }, { x: 2.5 }, null],
};
const ROWS = [
  {
    id: 1,
    big: 2n ** 62n,
    x: 0.5,
    name: 'Zoë',
    flag: true,
    at: '2024-02-29T01:02:03.004',
    tags: ['a', 'b'],
    point: { x: 1.5 },
  },
  { id: -2, big: 0n, x: null, name: null, flag: false, at: null, tags: [], point: { x: 2.5 } },
  { id: 3, big: -1n, x: -0, name: 'Zoë', flag: null, at: '1970-01-01T00:00:00', tags: null, point: null },
];

const WRITERS = {
  flechette: (columns, format) => flechette.tableToIPC(flechette.tableFromArrays(columns), { format }),
  'apache-arrow'(columns, format) {
    const types = {
      tags: new arrow.List(new arrow.Field('item', new arrow.Utf8(), true)),
      point: new arrow.Struct([new arrow.Field('x', new arrow.Float64(), true)]),
    };
    const vectors = Object.entries(columns).map(([name, values]) => [name, arrow.vectorFromArray(values, types[name])]);
    return arrow.tableToIPC(new arrow.Table(Object.fromEntries(vectors)), format);
  },
};

for (const [library, write] of Object.entries(WRITERS)) {
  for (const format of ['stream', 'file']) {
    test(`a ${format} of ${library} is imported`, async () => {
      assert.deepEqual((await read(db, write(COLUMNS, format))).rows, ROWS);
      const id = Int32Array.from({ length: 700_000 }, (_, row) => row);
      await db.import('long', write({ id, name: Array.from(id, (row) => `n${row % 1000}`) }, format), {
        replace: true,
      });
      assert.deepEqual(await rowsOf(db, "select count(*) n, max(id) most from long where name = 'n7'"), [
        { n: 700, most: 699_007 },
      ]);
      await refused(db.import('u', write(COLUMNS, format).subarray(0, -12)), 'format', /at byte \d+: .*cut short/);
    });
  }
}

for (const compression of ['lz4', 'zstd']) {
  test(`pyarrow's rarer types are imported, with ${compression}`, async () => {
    const { types, rows } = await read(db, fixture(`types.${compression}.arrow`));
    const columns = Object.fromEntries(
      Object.keys(types).map((name) => [name, [types[name], ...rows.map((row) => row[name])]]),
    );
    assert.deepEqual(columns, {
      u64: ['decimal(20,0)', '18446744073709551615', null, '0'],
      view: ['text', 'a string that is longer than twelve bytes', null, 'é'],
      large: ['binary', Uint8Array.of(0, 1), null, Uint8Array.of()],
      coded: ['text', 'x', null, 'x'],
      runs: ['integer', 7, 7, null],
      d32: ['decimal(5,2)', 1.25, null, -0.01],
      d256: ['text', `1${'0'.repeat(40)}`, null, '-1'],
      seconds: ['timestamp', '1970-01-01T00:00:00', null, '1969-12-31T00:00:00'],
      nanos: ['timestamp', '1970-01-01T00:00:00.000001', null, '1969-12-31T23:59:59.999999'],
      wait: ['interval', '00:01:30', null, '00:00:00'],
      id: ['text', '00000000-0000-0000-0000-000000000001', null, 'ffffffff-ffff-ffff-ffff-ffffffffffff'],
      pair: ['any', [1.5, 2.5], null, [0, null]],
      lists: ['any', [['a'], []], null, [null]],
      map: ['any', [{ key: 1, value: 'one' }], null, []],
      either: ['any', 5, null, 'b'],
      nothing: ['integer', null, null, null],
    });
  });
}

test('an export is one stream of many batches, which both libraries and Quern read', async () => {
  const id = Int32Array.from({ length: 200_000 }, (_, row) => row);
  await db.import('ids', { id });
  const sql = `select id, case when id % 3 > 0 then 'n' || id end as name, (id / 4)::decimal(9, 2) as price,
    date '2000-01-01' + id % 9 as day, timestamp '2024-01-01 00:00:00.5' as moment from ids`;
  const bytes = await exported(db, { sql }, { format: 'arrow' });
  const [one, other] = [arrow.tableFromIPC(bytes), flechette.tableFromIPC(bytes)];
  assert.ok(one.batches.length > 1);
  assert.deepEqual([one.numRows, one.get(199_999).name, one.get(199_998).name], [200_000, 'n199999', null]);
  assert.deepEqual(other.at(199_999), {
    id: 199_999,
    name: 'n199999',
    price: 49_999.75,
    day: Date.UTC(2000, 0, 2),
    moment: Date.UTC(2024, 0, 1) + 500,
  });
  assert.deepEqual((await read(db, bytes)).rows, await rowsOf(db, sql));

  const none = await exported(db, { sql: `${sql} where false` }, { format: 'arrow' });
  assert.equal(arrow.tableFromIPC(none).numCols, 5);
  assert.deepEqual(Object.values((await read(db, none)).types), [
    'integer',
    'text',
    'decimal(9,2)',
    'date',
    'timestamp',
  ]);
});

test('a damaged file gives rows or an error, and never a fault', async () => {
  await survivesDamage(db, WRITERS.flechette(COLUMNS, 'stream'), 400);
  await survivesDamage(db, new Uint8Array(await fixture('types.lz4.arrow').arrayBuffer()), 400);
});
