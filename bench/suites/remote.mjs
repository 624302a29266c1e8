// A filtered grouping on a file that stays on a slow server, from a new engine that has read none of it.

import { EH_OPFS, QUERN } from '../engines/modes.mjs';
import { LATENCY_MS, overHttp } from '../host.mjs';
import { countsByCity } from '../queries/employee.mjs';
import { count, markdown, megabytes, number, section, speedTarget, target, times } from '../report.mjs';
import { workOn } from '../results.mjs';

const MODES = [QUERN, EH_OPFS];

const workOf = (table) => workOn(table, `over HTTP: ${countsByCity.sql}`);

export const covers = (name) => name === 'employee';

export async function measure(lab, [table]) {
  for (const mode of lab.chosen(MODES)) {
    await lab.results.attempt(`remote, ${mode.name}`, async () => {
      const statements = [countsByCity.sql];
      const figure = await overHttp(lab, mode, table, async ({ step }, url) =>
        lab.verified(mode, table, statements, await step('attachAndQuery', table, url, statements)),
      );
      lab.results.set(workOf(table), mode, figure);
      console.error(`remote, ${mode.name}: ${number(figure.ms)} ms, ${figure.requests} requests`);
    });
  }
}

export function report(results, [table]) {
  const [quern, peer] = MODES.map((mode) => results.get(workOf(table), mode));
  const fewer = peer?.bytes / quern?.bytes;
  const row = (name, figure) => [
    name,
    megabytes(figure?.size),
    count(figure?.requests),
    megabytes(figure?.bytes),
    number(figure?.ms),
  ];
  return {
    targets: [
      speedTarget('Filtered grouping over HTTP, cold', 25, peer?.ms / quern?.ms),
      target("The same: DuckDB's bytes over Quern's", '3x', fewer, times, fewer >= 3),
    ],
    details: section(
      `${countsByCity.name} over HTTP, ${LATENCY_MS} ms a request, ${count(table.rows)} rows`,
      markdown(['engine', 'file, MB', 'requests', 'read, MB', 'ms'], [row('Quern', quern), row('DuckDB, eh', peer)]),
    ),
  };
}
