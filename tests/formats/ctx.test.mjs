// Composite tables in place. tests/spl/esproc-files.test.mjs has those that esProc wrote.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { range } from '../../bench/data/random.mjs';
import { Host, sendRange } from '../http/host.mjs';
import { refused, rowsOf, scalar } from '../support/scenarios/check.mjs';
import { serve } from '../support/server.mjs';
import { compositeTable } from './ctx-writer.mjs';
import { memoryDatabase, typesOf } from './support.mjs';

const db = await memoryDatabase();
const ROWS = 200_000;
const columns = {
  id: range(ROWS, (row) => 2 * row),
  label: range(ROWS, (row) => `row ${row}`),
  n: range(ROWS, (row) => row % 7),
};

test('over HTTP, blocks are skipped by their bounds and other columns are not read', async (t) => {
  const bytes = compositeTable(columns, 500);
  const host = Object.assign(new Host(), { answer: (request, response) => sendRange(request, response, bytes) });
  const server = await serve({ handle: (request, response) => host.handle(request, response).then(() => true) });
  t.after(server.close);
  const { rows, orderBy } = await db.attach('remote.ctx', new URL(`${server.url}/a.ctx`));
  assert.deepEqual([rows, orderBy], [ROWS, ['id']]);
  assert.deepEqual(await rowsOf(db, 'from "remote.ctx" where id = 246912'), [
    { id: 246_912, label: 'row 123456', n: 4 },
  ]);
  assert.deepEqual(await db.spl('=file("remote.ctx").open().cursor(label;id>=10&&id<14).fetch().(label)'), [
    'row 5',
    'row 6',
  ]);
  assert.ok(host.sentBytes < bytes.length / 20, `${host.sentBytes} of ${bytes.length} bytes`);
  const sum = await db.sql('select sum(n) as n from "remote.ctx"');
  assert.deepEqual(sum.rows(), [{ n: columns.n.reduce((a, b) => a + b) }]);
  assert.ok(sum.stats.bytesRead < bytes.length / 3);

  await db.table('remote.ctx').createIndex('by_label', { on: 'label', kind: 'hash' });
  const found = await db.sql(`select id from "remote.ctx" where label = 'row 77777'`);
  assert.deepEqual(found.rows(), [{ id: 155_554 }]);
  assert.ok(found.stats.rowsScanned < ROWS / 10);
});

test('a value that the sample did not show changes the type, and no answer', async () => {
  const bytes = Uint8Array.from(compositeTable({ ...columns, n: columns.n.with(1000, 0.5) }, 500));
  const total = columns.n.reduce((a, b) => a + b) - columns.n[1000] + 0.5;
  assert.equal(typesOf(await db.attach('mixed', bytes)).n, 'integer');
  assert.equal(await scalar(db, 'select n from mixed where id = 2000'), 0.5);
  assert.equal(typesOf(await db.table('mixed').describe()).n, 'any');
  await db.files.write('mixed.ctx', bytes);
  assert.equal(await db.spl('=file("mixed.ctx").open().cursor().total(sum(n))'), total);

  // Rows of a stream have left already, so it cannot start over by itself.
  await db.attach('streamed', bytes);
  const count = async () => {
    let rows = 0;
    for await (const batch of db.stream('from streamed')) rows += batch.numRows;
    return rows;
  };
  await refused(count(), 'outgrown', /column "n".*repeated/);
  assert.equal(await count(), ROWS);
});

test('nulls in a dimension, which esProc puts first, do not upset an order', async () => {
  await db.attach('nulls', Uint8Array.from(compositeTable({ id: [null, 1, 2] }, 2)));
  assert.deepEqual((await db.sql('from nulls order by id')).column('id'), [1, 2, null]);
});
