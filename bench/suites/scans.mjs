// Filters, groupings and sorts on one table.

import { DUCKDB_MODES, EH_MEMORY, EH_OPFS, QUERN, QUERN_SINGLE } from '../engines/modes.mjs';
import { QUERIES } from '../queries/index.mjs';
import {
  best,
  count,
  geometricMean,
  joinReports,
  markdown,
  section,
  speedTarget,
  times,
  warmAndFirst,
} from '../report.mjs';
import { measureQueries, workOf } from '../timing.mjs';

const SINGLE_PEERS = [EH_MEMORY, EH_OPFS];
const MODES = [QUERN, QUERN_SINGLE, ...DUCKDB_MODES];

/** What wasm needs on two threads to filter and sum one column of plain 32-bit integers: 0.9 ms for 10 million. */
const LIMIT_MS_PER_ROW = 0.9 / 10e6;

const queriesOf = (table, { queries }) => (QUERIES[table.name] ?? []).filter(({ name }) => queries.includes(name));

export const covers = (name, options) => queriesOf({ name }, options).length > 0;

export async function measure(lab, tables) {
  for (const table of tables) {
    for (const mode of lab.chosen(MODES)) await measureQueries(lab, mode, table, queriesOf(table, lab.options));
  }
}

export const report = (results, tables, options) =>
  joinReports(tables.map((table) => reportTable(results, table, queriesOf(table, options))));

function reportTable(results, table, queries) {
  const lines = queries.map((query) => {
    const of = (mode) => results.get(workOf(table, query), mode);
    const ratio = (mode, peers, run) => best(peers.map((peer) => of(peer)?.[run])) / of(mode)?.[run];
    return {
      cells: [query.name, count(MODES.map(of).find(Boolean)?.rows), ...MODES.map(of).map(warmAndFirst)],
      warm: ratio(QUERN, DUCKDB_MODES, 'warm'),
      first: ratio(QUERN, DUCKDB_MODES, 'first'),
      single: ratio(QUERN_SINGLE, SINGLE_PEERS, 'warm'),
      distance: of(QUERN)?.warm / (LIMIT_MS_PER_ROW * table.rows),
    };
  });
  const RATIOS = ['warm', 'first', 'single', 'distance'];
  const mean = (key) => geometricMean(lines.map((line) => line[key]));
  const [meanGoal, leastGoal] = table.name === 'employee' ? [5, 1.5] : [3, 1];
  return {
    targets: [
      speedTarget(`Scans of ${table.name}, geometric mean of ${lines.length}`, meanGoal, mean('warm')),
      speedTarget(`Scans of ${table.name}, the worst`, leastGoal, Math.min(...lines.map(({ warm }) => warm))),
      speedTarget(`Scans of ${table.name}, one thread each`, 3, mean('single')),
    ],
    details: section(
      `Scans of ${table.name}, ${count(table.rows)} rows`,
      'Milliseconds: the warm median, then the first run.',
      markdown(
        ['query', 'rows', ...MODES.map(({ name }) => name), 'ratio', 'first runs', 'one thread', 'from the limit'],
        [
          ...lines.map((line) => [...line.cells, ...RATIOS.map((key) => times(line[key]))]),
          ['**geometric mean**', '', ...MODES.map(() => ''), ...RATIOS.map((key) => times(mean(key)))],
        ],
      ),
    ),
  };
}
