// The scans of a table, before and after one row in a hundred is changed.

import { variant } from '../data/keyed.mjs';
import { QUERN } from '../engines/modes.mjs';
import { QUERIES } from '../queries/index.mjs';
import { geometricMean, markdown, number, section, target, times } from '../report.mjs';
import { workOn } from '../results.mjs';
import { measureQueries, workOf } from '../timing.mjs';

/** The rows are scattered, and get the value that they had, so the answers stay comparable. */
const UPDATE = 'update employee set salary = salary where id * id % 1000003 % 100 = 7';
const RATIO_LIMIT = 1.3;

const labelled = (label) => QUERIES.employee.map((query) => ({ ...query, label }));

export const covers = (name) => name === 'employee';

export async function measure(lab, [employee]) {
  const table = variant(employee, 'changed');
  for (const mode of lab.chosen([QUERN])) {
    await measureQueries(lab, mode, table, labelled('fresh'));
    await lab.results.attempt('update', async () => {
      const ms = await lab.withTable(mode, table, ({ step }) => step('run', UPDATE));
      lab.results.set(workOn(table, UPDATE), mode, { ms });
    });
    await measureQueries(lab, mode, table, labelled('changed'));
  }
}

export function report(results, [table]) {
  const [fresh, changed] = ['fresh', 'changed'].map((label) =>
    labelled(label).map((query) => results.get(workOf(table, query), QUERN)?.warm),
  );
  const ratios = changed.map((ms, index) => ms / fresh[index]);
  const rows = QUERIES.employee.map(({ name }, i) => [name, number(fresh[i]), number(changed[i]), times(ratios[i])]);
  const bound = (which, ratio) =>
    target(`Scans after 1% of rows changed, ${which}`, `${RATIO_LIMIT}x or less`, ratio, times, ratio <= RATIO_LIMIT);
  return {
    targets: [bound('geometric mean', geometricMean(ratios)), bound('the worst', Math.max(...ratios))],
    details: section(
      'Scans after a change',
      `The update took ${number(results.get(workOn(table, UPDATE), QUERN)?.ms)} ms.`,
      markdown(['query', 'fresh, ms', 'changed, ms', 'ratio'], rows),
    ),
  };
}
