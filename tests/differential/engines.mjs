import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after } from 'node:test';
import { DuckDBInstance } from '@duckdb/node-api';
import { open } from 'quern';
import { Expressions } from './expressions.mjs';
import { randomTable, toCsv } from './tables.mjs';

/** The seeds to run: those of QUERN_SEEDS, such as 100-140, or else the first `count`. */
export function seeds(count) {
  const [first, last = first] = (process.env.QUERN_SEEDS ?? `0-${count - 1}`).split('-').map(Number);
  return Array.from({ length: last - first + 1 }, (_, index) => first + index);
}

export async function connectDuckDb() {
  return (await DuckDBInstance.create(':memory:', { threads: '1' })).connect();
}

/** Both engines in memory, until the tests of the calling file are over. */
export async function startEngines() {
  const [quern, duckdb] = [await open({ storage: 'memory' }), await connectDuckDb()];
  after(async () => {
    await quern.close();
    duckdb.closeSync();
  });
  return { quern, duckdb };
}

export const typesOf = (columns) => Object.fromEntries(columns.map(({ name, type }) => [name, type]));

/** Makes DuckDB's table `t` anew. */
export async function loadDuckDb(duckdb, columns, csv) {
  const folder = await mkdtemp(join(tmpdir(), 'quern-differential-'));
  const file = join(folder, 't.csv');
  try {
    await writeFile(file, csv);
    await duckdb.run(`create or replace table t (${columns.map(({ name, type }) => `${name} ${type}`).join(', ')})`);
    await duckdb.run(`copy t from '${file}' (header, auto_detect false, allow_quoted_nulls false)`);
  } finally {
    await rm(folder, { recursive: true });
  }
}

/** Makes a table in both engines, in Quern with one of the `designs`. */
export async function loadRandomTable({ quern, duckdb }, random, name, rows, designs) {
  const columns = randomTable(random, rows);
  const csv = toCsv(columns, [...columns[0].cells.keys()]);
  await loadDuckDb(duckdb, columns, csv);
  await duckdb.run(`create or replace table ${name} as from t`);
  const options = { types: typesOf(columns), header: true, replace: true, ...random.pick(designs) };
  await quern.import(name, Buffer.from(csv), options);
  return { name, rows, columns, make: new Expressions(random, columns) };
}
