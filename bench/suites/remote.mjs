// A filtered grouping on a file that stays on a slow server, from a new engine that has read none of it.

import { statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseRange } from '../../tests/support/server.mjs';
import { EH_OPFS, QUERN } from '../engines/modes.mjs';
import { countsByCity } from '../queries/employee.mjs';
import { count, markdown, megabytes, number, section, speedTarget, target, times } from '../report.mjs';
import { workOn } from '../results.mjs';

const LATENCY_MS = 30;
const MODES = [QUERN, EH_OPFS];

const workOf = (table) => workOn(table, `over HTTP: ${countsByCity.sql}`);

export const covers = (name) => name === 'employee';

export async function measure(lab, [table]) {
  for (const mode of lab.chosen(MODES)) {
    await lab.results.attempt(`remote, ${mode.name}`, async () => {
      const name = `${table.name}.${mode.engine}`;
      const size = await publish(lab, mode, table, name);
      const traffic = { requests: 0, bytes: 0 };
      lab.onRequest = async ({ url, method, headers }) => {
        if (!url.startsWith('/published/')) return;
        const { start, end } = parseRange(headers.range, size) ?? { start: 0, end: size - 1 };
        traffic.requests += 1;
        if (method === 'GET') traffic.bytes += Math.max(0, end - start + 1);
        await sleep(LATENCY_MS);
      };
      const statements = [countsByCity.sql];
      const outcome = await lab.withEngine({ ...mode, persistent: false }, 'remote', ({ step }) =>
        step('attachAndQuery', table, lab.url(mode, `/published/${name}`), statements),
      );
      const { ms } = lab.verified(mode, table, statements, outcome);
      lab.results.set(workOf(table), mode, { ms, size, ...traffic });
      console.error(`remote, ${mode.name}: ${number(ms)} ms, ${traffic.requests} requests`);
    });
    lab.onRequest = undefined;
  }
}

/** Puts the engine's own file of `table` on the server, and returns its size. */
function publish(lab, mode, table, name) {
  return lab.withTable(mode, table, async ({ page, step }) => {
    const [download] = await Promise.all([page.waitForEvent('download'), step('download', table)]);
    const path = join(lab.published, name);
    await download.saveAs(path);
    return statSync(path).size;
  });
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
