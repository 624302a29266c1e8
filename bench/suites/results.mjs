// A million rows of a stored table, from the query to Arrow or to plain objects in the page.

import { DUCKDB_MODES, QUERN, QUERN_SINGLE } from '../engines/modes.mjs';
import { best, markdown, median, number, section, speedTarget } from '../report.mjs';
import { workOn } from '../results.mjs';

const MODES = [QUERN, QUERN_SINGLE, ...DUCKDB_MODES];
const WAYS = { toArrow: 'to Arrow', toObjects: 'to plain objects' };
const RUNS = 3;

export const covers = (name) => name === 'employee' || name === 'sales';

const sqlOf = ({ name }) => `select * from ${name} limit 1000000`;

export async function measure(lab, tables) {
  for (const table of tables) {
    for (const mode of lab.chosen(MODES)) {
      const convertAll = async ({ step }) => {
        for (const way of Object.keys(WAYS)) {
          const runs = [];
          while (runs.length < RUNS)
            runs.push(lab.verified(mode, table, [sqlOf(table)], await step('convert', sqlOf(table), way)).ms);
          lab.results.set(workOn(table, way), mode, { ms: median(runs) });
          console.error(`${table.name} ${WAYS[way]}, ${mode.name}: ${number(median(runs))} ms`);
        }
      };
      await lab.results.attempt(`results of ${table.name}, ${mode.name}`, () => lab.withTable(mode, table, convertAll));
    }
  }
}

export function report(results, tables) {
  const rows = tables.flatMap((table) =>
    Object.entries(WAYS).map(([way, words]) => ({
      work: `${table.name} ${words}`,
      times: MODES.map((mode) => results.get(workOn(table, way), mode)?.ms),
    })),
  );
  const cells = rows.map(({ work, times }) => [work, ...times.map(number)]);
  return {
    targets: rows.map(({ work, times }) => speedTarget(`1M rows of ${work}`, 2, best(times.slice(2)) / times[0])),
    details: section('A million result rows, ms', markdown(['work', ...MODES.map(({ name }) => name)], cells)),
  };
}
