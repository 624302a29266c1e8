// A sort of whole rows, streamed to the page. DuckDB finishes it only from OPFS.

import { EH_OPFS, QUERN, QUERN_SINGLE } from '../engines/modes.mjs';
import { markdown, number, section, speedTarget } from '../report.mjs';
import { workOn } from '../results.mjs';

const SQL = 'select * from employee order by salary, id';
const MODES = [QUERN, QUERN_SINGLE, EH_OPFS];

export const covers = (name) => name === 'employee';

export async function measure(lab, [table]) {
  for (const mode of lab.chosen(MODES)) {
    await lab.results.attempt(`wide sort, ${mode.name}`, async () => {
      const stream = ({ page, step }) => lab.profiled(mode, page, 'wide-sort', () => step('stream', SQL));
      const { ms, answer } = await lab.withTable(mode, table, stream);
      lab.results.check(table, SQL, mode, answer);
      lab.results.set(workOn(table, SQL), mode, { ms });
      console.error(`wide sort, ${mode.name}: ${number(ms)} ms`);
    });
  }
}

export function report(results, [table]) {
  const all = MODES.map((mode) => results.get(workOn(table, SQL), mode)?.ms);
  return {
    targets: [speedTarget('Sort of all ten columns, streamed', 3, all[2] / all[0])],
    details: section(
      'Sort of all ten columns',
      markdown(
        MODES.map(({ name }) => `${name}, ms`),
        [all.map(number)],
        0,
      ),
    ),
  };
}
