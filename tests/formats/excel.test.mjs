import assert from 'node:assert/strict';
import { test } from 'node:test';
import { refused } from '../support/scenarios/check.mjs';
import { fixture, memoryDatabase, read, survivesDamage } from './support.mjs';

const db = await memoryDatabase();
const book = fixture('book.xlsx');

test('the first sheet that shows is imported, below its title and without its empty rows and margins', async () => {
  const { types, rows, skipped } = await read(db, book);
  assert.deepEqual(Object.values(types), [
    'integer',
    'text',
    'double',
    'date',
    'timestamp',
    'time',
    'boolean',
    'text',
    'double',
  ]);
  assert.deepEqual(rows.map(Object.values), [
    [1, '00417', 3.5, '2024-03-04', '2024-03-04T15:09:26', '09:30:00', true, 'a, "b"\nc', 3.5],
    [2, '12345', 4, '2024-04-03', '2024-04-03T00:00:00', '23:59:59', false, 'NA', 8],
    [3, '1E5', 0.1, null, null, null, null, null, null],
  ]);
  assert.deepEqual(
    skipped.lines.map(({ line }) => line),
    [1],
  );
});

test('a sheet is chosen by name', async () => {
  assert.deepEqual((await read(db, book, { sheet: 'Städte' })).rows, [
    { city: 'Köln', city_1: '語', column2: 'x', n: 1 },
  ]);
  const { format, sheet, sheets } = await db.sniff(book);
  assert.deepEqual([format, sheet, sheets], ['xlsx', 'Orders', ['Hidden', 'Orders', 'Städte', 'Empty']]);
  await refused(db.import('u', book, { sheet: 'Cities' }), 'not_found', /no sheet "Cities".*"Städte"/);
  await refused(db.import('u', new Blob(['a\n1']), { sheet: 'Orders' }), 'argument', /sheet.*csv/);
  assert.equal((await db.attach('hidden', book, { sheet: 'hidden' })).rows, 1);
});

test('a damaged workbook gives rows or an error, and never a fault', async () =>
  survivesDamage(db, new Uint8Array(await book.arrayBuffer()), 300));
