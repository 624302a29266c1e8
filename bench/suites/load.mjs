// CSV to OPFS, committed: the time, Quern's wasm memory, and the stored size.

import { statSync } from 'node:fs';
import { EH_OPFS, QUERN, QUERN_SINGLE } from '../engines/modes.mjs';
import { count, markdown, megabytes, number, percent, section, speedTarget, target, times } from '../report.mjs';
import { workOn } from '../results.mjs';

const MEMORY_LIMIT = 500e6;

export const covers = (name) => ['employee', 'flights', 'sales', 'voicebill', 'kv'].includes(name);

export async function measure(lab, tables) {
  for (const table of tables) {
    for (const mode of lab.chosen([QUERN, QUERN_SINGLE, EH_OPFS])) {
      await lab.results.attempt(`load ${table.name}, ${mode.name}`, async () => {
        const figure = await lab.store(mode, table, { profiled: true });
        await checkRows(lab, mode, table);
        lab.results.set(workOn(table, 'load'), mode, figure);
      });
    }
  }
}

/** A load counts only if a new page finds all its rows. */
export async function checkRows(lab, mode, table) {
  const statements = [`select count(*) as n from ${table.name}`];
  const outcome = await lab.withTable(mode, table, ({ step }) => step('query', statements));
  const [[found]] = JSON.parse(outcome.answers)[0].rows;
  if (found !== table.rows) throw new Error(`${found} of ${table.rows} rows are there after a reload`);
}

export function report(results, tables) {
  const loads = tables.map((table) => {
    const [quern, single, peer] = [QUERN, QUERN_SINGLE, EH_OPFS].map((mode) =>
      results.get(workOn(table, 'load'), mode),
    );
    return { table, quern, single, peer, speed: peer?.ms / quern?.ms, size: quern?.stored / peer?.stored };
  });
  const memory = Math.max(...loads.map(({ quern }) => quern?.memory));
  return {
    targets: [
      ...loads.map(({ table, speed }) => speedTarget(`CSV to OPFS, ${table.name}`, 4, speed)),
      target('Wasm memory in the hungriest import, MB', 'under 500', memory, megabytes, memory < MEMORY_LIMIT),
      ...loads.map(({ table, size }) =>
        target(`Stored size, share of DuckDB's, ${table.name}`, 'under 100%', size, percent, size < 1),
      ),
    ],
    details: section(
      'CSV to OPFS, committed',
      markdown(
        [
          ...['table', 'rows', 'CSV, MB', 'quern, ms', 'quern-single, ms', 'eh-opfs, ms', 'ratio'],
          ...['Quern memory, MB', 'Quern stored, MB', 'DuckDB stored, MB'],
        ],
        loads.map(({ table, quern, single, peer, speed }) => [
          table.name,
          count(table.rows),
          megabytes(statSync(table.path).size),
          ...[quern, single, peer].map((figure) => number(figure?.ms)),
          times(speed),
          ...[quern?.memory, quern?.stored, peer?.stored].map(megabytes),
        ]),
      ),
    ),
  };
}
