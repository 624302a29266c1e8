// Writes whose tearing or loss can be seen: every batch of rows says its own size, and its amounts add up to zero.

import { rowsOf, same } from './check.mjs';

const TABLES = ['keyed', 'zoned'];
const SIZES = [2, 2, 200, 6000];

export async function createLedger(db) {
  const columns = 'batch bigint, line bigint, size bigint, amount bigint';
  await db.sql(`create table keyed (${columns}, primary key (batch, line))`);
  await db.sql(`create table zoned (${columns}) with (zone_by = 'line % 3')`);
}

function rowsOfBatch(batch, size, amount) {
  const line = Int32Array.from({ length: size }, (_, row) => row);
  const all = (value) => line.map(() => value);
  return { batch: all(batch), line, size: all(size), amount: line.map((row) => (row % 2 ? amount : -amount)) };
}

/** Adds the batch of that number to one of the tables, and then changes something. `acknowledge` hears of the batch. */
export async function writeBatch(db, batch, acknowledge) {
  const [table, size] = [db.table(TABLES[batch % 2]), SIZES[(batch >> 1) % SIZES.length]];
  await table.append(rowsOfBatch(batch, size, 1));
  await acknowledge(batch);
  const changes = [
    () => db.sql(`update ${table.name} set amount = -2 * amount where batch = ?`, [batch]),
    () => table.name === 'keyed' && table.upsert(rowsOfBatch(batch, size, 5)),
    () => db.sql(`create index if not exists ${table.name}_amount on ${table.name} (amount)`),
    () => table.compact(),
    () => db.sql(`drop index if exists ${table.name}_amount`),
  ];
  await changes[batch % changes.length]();
}

export async function keepWriting(db, firstBatch, acknowledge) {
  for (let batch = firstBatch; ; batch++) await writeBatch(db, batch, acknowledge);
}

export async function checkLedger(db, acknowledged) {
  const summary = (table) =>
    `select batch, count(*) = max(size) and sum(amount) = 0 whole from ${table} group by batch`;
  const batches = await rowsOf(db, TABLES.map(summary).join(' union all '));
  const present = new Set(batches.map(({ batch }) => batch));
  const torn = batches.filter(({ whole }) => !whole).map(({ batch }) => batch);
  same({ torn, lost: acknowledged.filter((batch) => !present.has(batch)) }, { torn: [], lost: [] });
}
