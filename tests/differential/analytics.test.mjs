// Random windows, subqueries, groupings and other analytic queries give DuckDB's answers.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Analytics } from './analytics.mjs';
import { askDuckDb, askQuern, difference } from './answers.mjs';
import { loadRandomTable, seeds, startEngines } from './engines.mjs';
import { Random } from './random.mjs';

/** The rows of the two tables and the number of queries, for the seed at each remainder. */
const SIZES = [
  [0, 40, 100],
  [30, 0, 100],
  [1, 3, 150],
  [25, 40, 500],
  [300, 200, 400],
  [20_000, 900, 80],
  [160_000, 50, 25],
];
const DESIGNS = [{}, {}, { key: 'id' }, { orderBy: 'small' }];
const SWITCHES = [{ pruning: false }, { threads: false }];

const engines = await startEngines();

for (const seed of seeds(SIZES.length)) {
  const [left, right, queries] = SIZES[seed % SIZES.length];
  test(`seed ${seed}: tables of ${left} and ${right} rows`, async () => {
    const random = new Random(seed);
    const load = (name, rows) => loadRandomTable(engines, random, name, rows, DESIGNS);
    const make = new Analytics(random, { a: await load('a', left), b: await load('b', right) });
    const [count, differences, refusals] = [queries * Number(process.env.QUERN_TIMES ?? 1), [], []];
    for (let index = 0; index < count && differences.length < 8; index++) {
      // Only long partitions are taken in stretches.
      const sql = left > 1e5 ? make.longWindow() : make.query();
      const theirs = await askDuckDb(engines.duckdb, sql).catch((error) => void refusals.push(`${sql}\n  ${error}`));
      const options = index % 2 ? {} : random.pick(SWITCHES);
      const found =
        theirs && (await askQuern(engines.quern, sql, options).then((ours) => difference(ours, theirs), String));
      if (found) differences.push(`${sql}\n  with ${JSON.stringify(options)}: ${found}`);
    }
    assert.ok(differences.length === 0, differences.join('\n\n'));
    assert.ok(
      refusals.length <= count / 10,
      `DuckDB refused ${refusals.length}:\n${refusals.slice(0, 5).join('\n\n')}`,
    );
  });
}
