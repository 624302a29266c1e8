// Random queries on random tables give DuckDB's answers, with pruning and threads on and off.
// QUERN_SEEDS (such as 100-140) and QUERN_QUERIES (for each seed) make a longer run.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { askDuckDb, askQuern, difference } from './answers.mjs';
import { loadDuckDb, seeds, startEngines, typesOf } from './engines.mjs';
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

const { quern, duckdb } = await startEngines();

async function load(columns, parts) {
  const rows = [...columns[0].cells.keys()];
  await loadDuckDb(duckdb, columns, toCsv(columns, rows));
  for (const [index, count] of parts.entries()) {
    const csv = Buffer.from(toCsv(columns, rows.splice(0, count)));
    if (index === 0) await quern.import('t', csv, { types: typesOf(columns), header: true, replace: true });
    else await quern.table('t').append(csv, { header: true });
  }
}

for (const seed of seeds(TABLES.length)) {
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
