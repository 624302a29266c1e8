// Building indexes: the time to the end of the commit, and the size.

import { hasIndexes, keyed } from '../data/keyed.mjs';
import { COI_MEMORY, EH_MEMORY, QUERN, SQLITE } from '../engines/modes.mjs';
import { best, count, markdown, megabytes, number, percent, section, speedTarget, target, times } from '../report.mjs';
import { workOn } from '../results.mjs';

/** DuckDB builds more slowly in OPFS than in memory, and cannot reopen the file afterwards. */
const DUCKDB = [EH_MEMORY, COI_MEMORY];
const MODES = [QUERN, SQLITE, ...DUCKDB];

const workOf = (table, { kind, on }) => workOn(table, `${kind} index on ${on}`);

export const covers = hasIndexes;

export async function measure(lab, tables) {
  for (const table of tables.map(keyed)) {
    for (const mode of lab.chosen(table.name === 'employee' ? MODES : [QUERN, SQLITE])) {
      await lab.results.attempt(`indexes of ${table.name}, ${mode.name}`, async () => {
        const { builds } = await lab.store(mode, table, { profiled: true });
        for (const { index, ...figure } of builds) lab.results.set(workOf(table, index), mode, figure);
      });
    }
  }
}

function lineOf(results, table, index) {
  const figures = MODES.map((mode) => results.get(workOf(table, index), mode));
  const [quern, sqlite, ...duckdb] = figures;
  const overSqlite = sqlite?.ms / quern?.ms;
  const overDuckdb = best(duckdb.map((figure) => figure?.ms)) / quern?.ms;
  const share = quern?.bytes / sqlite?.bytes;
  const title = `${index.kind} index on ${table.name}(${index.on.join(', ')})`;
  const isText = index.kind === 'text';
  const sizeGoal = isText ? 1 : 0.5;
  const targets = [
    table.name !== 'accounts' && speedTarget(`Building the ${title}, over SQLite`, isText ? 10 : 25, overSqlite),
    table.name === 'employee' && speedTarget('The same, over DuckDB', 3, overDuckdb),
    target(
      `Size of the ${title}, share of SQLite's`,
      `${percent(sizeGoal)} or less`,
      share,
      percent,
      share <= sizeGoal,
    ),
  ];
  return {
    targets: index.quernOnly ? [] : targets.filter(Boolean),
    cells: [
      ...[title, count(table.rows), ...figures.map((figure) => number(figure?.ms))],
      ...[times(overSqlite), times(overDuckdb), megabytes(quern?.bytes), megabytes(sqlite?.bytes), percent(share)],
    ],
  };
}

export function report(results, tables) {
  const lines = tables.map(keyed).flatMap((table) => table.indexes.map((index) => lineOf(results, table, index)));
  const head = [
    ...['index', 'rows', ...MODES.map(({ name }) => `${name}, ms`)],
    ...['over SQLite', 'over DuckDB', 'Quern, MB', 'SQLite, MB', 'share'],
  ];
  const rows = lines.map(({ cells }) => cells);
  return { targets: lines.flatMap(({ targets }) => targets), details: section('Index builds', markdown(head, rows)) };
}
