// TPC-H at scale factor 10, from OPFS with a memory limit of 1 GB, against scale factor 1.

import { tpchQueries, tpchTables } from '../data/tpch.mjs';
import { QUERN } from '../engines/modes.mjs';
import { markdown, section, target, times, warmAndFirst } from '../report.mjs';
import { measureQueries, workOf } from '../timing.mjs';

const LIMITED = { ...QUERN, memoryLimit: 1e9 };
const SCALES = [1, 10];

const queriesOf = (cache) => tpchQueries(cache).map((query) => ({ ...query, label: 'in 1 GB' }));

export async function measure(lab) {
  const { cache } = lab.options;
  for (const mode of lab.chosen([LIMITED])) {
    for (const scale of SCALES) await measureQueries(lab, mode, tpchTables(cache, scale, false), queriesOf(cache));
  }
}

export function report(results, _, { cache }) {
  const figures = (query) =>
    SCALES.map((scale) => results.get(workOf(tpchTables(cache, scale, false), query), LIMITED));
  const lines = queriesOf(cache).map((query) => [query.name, ...figures(query)]);
  const total = (at) => lines.reduce((sum, line) => sum + line[at]?.warm, 0);
  const rows = lines.map(([name, small, large]) => [
    name,
    warmAndFirst(small),
    warmAndFirst(large),
    times(large?.warm / small?.warm),
  ]);
  const ratio = total(2) / total(1);
  return {
    targets: [target('TPC-H, scale factor 10 against 1, all queries', 'at most 15x', ratio, times, ratio <= 15)],
    details: section('TPC-H at scale factor 10', markdown(['query', 'scale 1', 'scale 10', 'ratio'], rows)),
  };
}
