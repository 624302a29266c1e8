// Random queries on random tables give DuckDB's answers, with pruning and threads on and off.
// QUERN_SEEDS (such as 100-140) and QUERN_QUERIES (for each seed) make a longer run.

import assert from 'node:assert/strict';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { DuckDBInstance } from '@duckdb/node-api';
import { open } from 'quern';
import { askDuckDb, askQuern, difference } from './answers.mjs';
import { randomQuery } from './queries.mjs';
import { Random } from './random.mjs';
import { randomTable, toCsv } from './tables.mjs';

/** A seed's table is the one at its remainder. Each part is one append. */
const TABLES = [
  { parts: [0], queries: 80 },
  { parts: [1], queries: 120 },
  { parts: [70], queries: 600 },
  { parts: [1500], queries: 400 },
  { parts: [300, 1, 64, 900], queries: 300 },
  { parts: [9000], queries: 200 },
  { parts: [8193, 20_000, 5], queries: 200 },
  { parts: [155_000], queries: 100 },
];
const SWITCHES = [{ pruning: false }, { threads: false }, { pruning: false, threads: false }];

const [firstSeed, lastSeed = firstSeed] = (process.env.QUERN_SEEDS ?? `0-${TABLES.length - 1}`).split('-').map(Number);
let quern, duckdb, folder;

before(async () => {
  quern = await open({ storage: 'memory' });
  duckdb = await (await DuckDBInstance.create(':memory:', { threads: '1' })).connect();
  folder = await mkdtemp(join(tmpdir(), 'quern-differential-'));
});

after(async () => {
  await quern.close();
  duckdb.closeSync();
  await rm(folder, { recursive: true });
});

async function load(columns, parts) {
  const types = Object.fromEntries(columns.map(({ name, type }) => [name, type]));
  await duckdb.run(`create or replace table t (${columns.map(({ name, type }) => `${name} ${type}`).join(', ')})`);
  let start = 0;
  for (const [index, rows] of parts.entries()) {
    const csv = Buffer.from(toCsv(columns, start, start + rows));
    const file = join(folder, 'part.csv');
    await writeFile(file, csv);
    await duckdb.run(`copy t from '${file}' (header, auto_detect false, allow_quoted_nulls false)`);
    if (index === 0) await quern.import('t', csv, { types, header: true, replace: true });
    else await quern.table('t').append(csv, { header: true });
    start += rows;
  }
}

for (let seed = firstSeed; seed <= lastSeed; seed++) {
  const { parts, queries } = TABLES[seed % TABLES.length];
  test(`seed ${seed}: a table of ${parts.join(' + ')} rows`, async () => {
    const random = new Random(seed);
    const columns = randomTable(
      random,
      parts.reduce((sum, rows) => sum + rows),
    );
    await load(columns, parts);

    const count = Number(process.env.QUERN_QUERIES ?? queries);
    const [differences, refusals] = [[], []];
    for (let index = 0; index < count && differences.length < 5; index++) {
      const { sql, ordered, perilous } = randomQuery(random, columns);
      const theirs = await askDuckDb(duckdb, sql).catch((error) => error);
      if (theirs instanceof Error) {
        if (perilous) await assert.rejects(quern.sql(sql), { code: /overflow|conversion|argument/ }, sql);
        else refusals.push(`${sql}\n  ${theirs.message}`);
        continue;
      }
      for (const options of [{}, SWITCHES[index % SWITCHES.length]]) {
        const found = await askQuern(quern, sql, options).then((ours) => difference(ours, theirs, ordered), String);
        if (found) {
          differences.push(`${sql}\n  with ${JSON.stringify(options)}: ${found}`);
          break;
        }
      }
    }
    assert.ok(differences.length === 0, differences.join('\n\n'));
    // DuckDB's narrower integers and decimals overflow now and then. More than that means the queries test little.
    assert.ok(
      refusals.length <= count / 10,
      `DuckDB refused ${refusals.length} queries:\n${refusals.slice(0, 5).join('\n\n')}`,
    );
  });
}
