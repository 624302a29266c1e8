// Importing rows that must be sorted on the way in, against importing them as they come.

import { keyed, variant } from '../data/keyed.mjs';
import { QUERN } from '../engines/modes.mjs';
import { count, markdown, megabytes, number, section } from '../report.mjs';
import { workOn } from '../results.mjs';
import { checkRows } from './load.mjs';

const ORDERED = {
  employee: (table) => variant(table, 'ordered', { orderBy: ['city', 'birthday'] }),
  accounts: keyed,
};

const importsOf = (tables) => tables.flatMap((table) => [table, ORDERED[table.name](table)]);
const orderOf = ({ key, orderBy }) => (key ?? orderBy)?.join(', ') ?? 'none';
const workOf = (table) => workOn(table, `import in order: ${orderOf(table)}`);

export const covers = (name) => name in ORDERED;

export async function measure(lab, tables) {
  for (const mode of lab.chosen([QUERN])) {
    for (const table of importsOf(tables)) {
      await lab.results.attempt(workOf(table), async () => {
        const { ms, memory, stored } = await lab.store(mode, table, { profiled: true });
        await checkRows(lab, mode, table);
        lab.results.set(workOf(table), mode, { ms, memory, stored });
      });
    }
  }
}

export function report(results, tables) {
  const rows = importsOf(tables).map((table) => {
    const { ms, memory, stored } = results.get(workOf(table), QUERN) ?? {};
    return [table.name, orderOf(table), count(table.rows), number(ms), megabytes(memory), megabytes(stored)];
  });
  const head = ['table', 'order', 'rows', 'ms', 'wasm memory, MB', 'stored, MB'];
  return { targets: [], details: section('Ordered imports of unsorted rows', markdown(head, rows, 2)) };
}
