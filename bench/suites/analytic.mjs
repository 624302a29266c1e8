// Windows, quantiles, rollups, set operations, subqueries and regular expressions on skewed rows, beside DuckDB.

import { DUCKDB_MODES, QUERN, QUERN_SINGLE } from '../engines/modes.mjs';
import { ANALYTIC } from '../queries/analytic.mjs';
import { best, joinReports, markdown, section, times, warmAndFirst } from '../report.mjs';
import { measureQueries, workOf } from '../timing.mjs';
import { setTargets } from './tpch.mjs';

const MODES = [QUERN, QUERN_SINGLE, ...DUCKDB_MODES];

export const covers = (name) => name in ANALYTIC;

export async function measure(lab, tables) {
  for (const table of tables) {
    for (const mode of lab.chosen(MODES)) await measureQueries(lab, mode, table, ANALYTIC[table.name]);
  }
}

export function report(results, tables) {
  const ofTable = (table) => {
    const lines = ANALYTIC[table.name].map((query) => {
      const of = (mode) => results.get(workOf(table, query), mode);
      return [query.name, MODES.map(of), best(DUCKDB_MODES.map((mode) => of(mode)?.warm)) / of(QUERN)?.warm];
    });
    const rows = lines.map(([name, figures, ratio]) => [name, ...figures.map(warmAndFirst), times(ratio)]);
    return {
      targets: setTargets(
        `Analytic SQL on ${table.name}`,
        lines.map(([, , ratio]) => ratio),
      ),
      details: section(
        `Analytic SQL on ${table.name}`,
        markdown(['query', ...MODES.map(({ name }) => name), 'ratio'], rows),
      ),
    };
  };
  return joinReports(tables.map(ofTable));
}
