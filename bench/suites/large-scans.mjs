// The scans of `employee` on ten times its rows, which are more than the cache holds.

import { prepareTable } from '../data/tables.mjs';
import { QUERN } from '../engines/modes.mjs';
import { employee } from '../queries/employee.mjs';
import { count, geometricMean, markdown, section, target, times, warmAndFirst } from '../report.mjs';
import { measureQueries, workOf } from '../timing.mjs';

const RATIO_LIMIT = 12;
/** The larger sort's result is past the memory limit, so at both sizes it is streamed. */
const QUERIES = employee.map((query) => ({
  ...query,
  label: 'by size',
  step: query.name === 'full-sort' ? 'drain' : 'query',
}));

const larger = (table) => ({ ...table, rows: 10 * table.rows });

export const covers = (name) => name === 'employee';

export async function measure(lab, [table]) {
  const large = {
    ...(await prepareTable(table.name, larger(table).rows, lab.options.cache)),
    database: 'employee-large',
  };
  const chosen = QUERIES.filter(({ name }) => lab.options.queries.includes(name));
  for (const mode of lab.chosen([QUERN])) {
    for (const own of [table, large]) await measureQueries(lab, mode, own, chosen);
  }
}

export function report(results, [table]) {
  const lines = QUERIES.map((query) => {
    const [small, large] = [table, larger(table)].map((own) => results.get(workOf(own, query), QUERN));
    const ratio = large?.warm / small?.warm;
    return { ratio, cells: [query.name, warmAndFirst(small), warmAndFirst(large), times(ratio)] };
  });
  const [ratios, sizes] = [
    lines.map(({ ratio }) => ratio),
    [table, larger(table)].map(({ rows }) => `${count(rows)} rows`),
  ];
  const row = (which, ratio) =>
    target(
      `Scans of ${sizes[1]} over their time at a tenth, ${which}`,
      `${RATIO_LIMIT}x or less`,
      ratio,
      times,
      ratio <= RATIO_LIMIT,
    );
  return {
    targets: [row('geometric mean', geometricMean(ratios)), row('the worst', Math.max(...ratios))],
    details: section(
      'Scans of ten times the rows',
      markdown(
        ['query', ...sizes, 'ratio'],
        lines.map(({ cells }) => cells),
      ),
    ),
  };
}
