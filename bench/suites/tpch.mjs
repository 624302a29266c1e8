// TPC-H at scale factor 1 beside DuckDB, without keys and with them.

import { tpchQueries, tpchTables } from '../data/tpch.mjs';
import { DUCKDB_MODES, QUERN, QUERN_SINGLE } from '../engines/modes.mjs';
import { best, geometricMean, markdown, section, speedTarget, times, warmAndFirst } from '../report.mjs';
import { measureQueries, workOf } from '../timing.mjs';

const MODES = [QUERN, QUERN_SINGLE, ...DUCKDB_MODES];

const keyed = (query) => ({ ...query, label: 'with keys' });

export async function measure(lab) {
  const { cache } = lab.options;
  const queries = tpchQueries(cache);
  for (const mode of lab.chosen(MODES)) await measureQueries(lab, mode, tpchTables(cache, 1, false), queries);
  for (const mode of lab.chosen([QUERN]))
    await measureQueries(lab, mode, tpchTables(cache, 1, true), queries.map(keyed));
}

/** The targets that a set of queries has: its geometric mean, and its worst. */
export const setTargets = (name, ratios) => [
  speedTarget(`${name}, geometric mean`, 2, geometricMean(ratios)),
  speedTarget(`${name}, worst query`, 0.8, Math.min(...ratios)),
];

export function report(results, _, { cache }) {
  const table = tpchTables(cache, 1, false);
  const lines = tpchQueries(cache).map((query) => {
    const of = (mode) => results.get(workOf(table, query), mode);
    const [withKeys, peer] = [
      results.get(workOf(table, keyed(query)), QUERN),
      best(DUCKDB_MODES.map((mode) => of(mode)?.warm)),
    ];
    return {
      name: query.name,
      figures: [withKeys, ...MODES.map(of)],
      ratios: [of(QUERN), withKeys].map((own) => peer / own?.warm),
    };
  });
  const rows = lines.map(({ name, figures, ratios }) => [name, ...figures.map(warmAndFirst), ...ratios.map(times)]);
  const head = ['query', 'quern with keys', ...MODES.map(({ name }) => name), 'ratio', 'with keys'];
  return {
    targets: ['TPC-H', 'TPC-H with keys'].flatMap((name, at) =>
      setTargets(
        name,
        lines.map(({ ratios }) => ratios[at]),
      ),
    ),
    details: section('TPC-H', markdown(head, rows)),
  };
}
