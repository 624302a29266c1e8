// Joins of tables that have no key and no index, beside DuckDB.

import { withCompanions } from '../data/tables.mjs';
import { DUCKDB_MODES, QUERN, QUERN_SINGLE } from '../engines/modes.mjs';
import { JOINS } from '../queries/joins.mjs';
import { best, markdown, section, speedTarget, times, warmAndFirst } from '../report.mjs';
import { measureQueries, workOf } from '../timing.mjs';

const MODES = [QUERN, QUERN_SINGLE, ...DUCKDB_MODES];

export const covers = (name) => name in JOINS;

export async function measure(lab, tables) {
  for (const table of tables) {
    const { companions, queries } = JOINS[table.name];
    const joined = await withCompanions(table, companions, lab.options);
    for (const mode of lab.chosen(MODES)) await measureQueries(lab, mode, joined, queries);
  }
}

export function report(results, tables) {
  const lines = tables.flatMap((table) =>
    JOINS[table.name].queries.map((query) => {
      const of = (mode) => results.get(workOf(table, query), mode);
      const ratio = best(DUCKDB_MODES.map((mode) => of(mode)?.warm)) / of(QUERN)?.warm;
      return { name: `${table.name}: ${query.name}`, figures: MODES.map(of), ratio };
    }),
  );
  const rows = lines.map(({ name, figures, ratio }) => [name, ...figures.map(warmAndFirst), times(ratio)]);
  return {
    targets: lines.map(({ name, ratio }) => speedTarget(`Join, ${name}`, 3, ratio)),
    details: section('Joins', markdown(['join', ...MODES.map(({ name }) => name), 'ratio'], rows)),
  };
}
