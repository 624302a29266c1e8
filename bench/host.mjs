// A slow static host for engines' files, and what it sees of a reader.

import { statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseRange } from '../tests/support/server.mjs';

export const LATENCY_MS = 30;

/** Puts the engine's own file of `table` on the server, once in a run. Resolves to `{ url, size }`. */
function publish(lab, mode, table) {
  const name = `${table.database}.${mode.engine}`;
  return lab.once(`publish ${name}`, () =>
    lab.withTable(mode, table, async ({ page, step }) => {
      const [download] = await Promise.all([page.waitForEvent('download'), step('download', table)]);
      const path = join(lab.published, name);
      await download.saveAs(path);
      return { url: lab.url(mode, `/published/${name}`), size: statSync(path).size };
    }),
  );
}

/**
 * Calls `use(session, url)` with a new engine that holds no table, and adds to its figure the file's `size` and the
 * `requests`, `bytes` and `roundTrips` that the server saw. The file is the engine's own, unless one is `published`.
 *
 * A request's depth is one more than that of the deepest request that the server had begun to answer when it arrived,
 * since it may have waited for that answer. The round trips are the greatest depth.
 */
export async function overHttp(lab, mode, table, use, { published, latency = LATENCY_MS } = {}) {
  const { url, size } = published ?? (await publish(lab, mode, table));
  const traffic = { requests: 0, bytes: 0, roundTrips: 0 };
  lab.onRequest = async (request) => {
    if (!request.url.startsWith('/published/')) return;
    const { start, end } = parseRange(request.headers.range, size) ?? { start: 0, end: size - 1 };
    traffic.requests += 1;
    if (request.method === 'GET') traffic.bytes += Math.max(0, end - start + 1);
    const depth = traffic.roundTrips + 1;
    if (latency > 0) await sleep(latency);
    traffic.roundTrips = Math.max(traffic.roundTrips, depth);
  };
  try {
    const figure = await lab.withEngine({ ...mode, persistent: false }, 'remote', (session) => use(session, url));
    return { ...figure, size, ...traffic };
  } finally {
    lab.onRequest = undefined;
  }
}
