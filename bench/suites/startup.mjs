// From navigation to the first SQL result: the time, and what was fetched.

import { gzipSync } from 'node:zlib';
import { COI_MEMORY, EH_MEMORY, QUERN, QUERN_SINGLE } from '../engines/modes.mjs';
import { best, markdown, median, megabytes, number, section, speedTarget, target, times } from '../report.mjs';

const VISITS = 3;
const DOWNLOAD_LIMIT = 2e6;

/** Quern opens its database in OPFS. DuckDB starts in memory, which is its quickest. */
const PAGES = [
  { work: 'with isolation', quern: QUERN, peers: [{ ...EH_MEMORY, isolated: true }, COI_MEMORY] },
  { work: 'without isolation', quern: QUERN_SINGLE, peers: [EH_MEMORY] },
];

export async function measure(lab) {
  for (const { work, quern, peers } of PAGES) {
    for (const mode of lab.chosen([quern, ...peers])) {
      await lab.results.attempt(`start-up ${work}, ${mode.name}`, async () => {
        const fetched = new Set();
        const [cold, cached] = [[], []];
        lab.onRequest = ({ url }) => fetched.add(url);
        for (let i = 0; i < VISITS; i++) {
          cold.push(await visit(lab, mode, { clearCache: true }));
          cached.push(await visit(lab, mode, { clearCache: false }));
        }
        lab.onRequest = undefined;
        const figure = { cold: median(cold), cached: median(cached), files: await weigh(lab, mode, fetched) };
        lab.results.set(`start-up ${work}`, mode, figure);
        console.error(`start-up ${work}, ${mode.name}: ${number(figure.cold)} ms`);
      });
    }
  }
}

function visit(lab, mode, { clearCache }) {
  return lab.withPage(async (page, evaluate) => {
    if (clearCache) await (await page.context().newCDPSession(page)).send('Network.clearBrowserCache');
    await page.goto(lab.url(mode, `/page/startup.html?${new URLSearchParams({ mode: JSON.stringify(mode) })}`));
    const { ms, answer } = await evaluate(() => window.outcome);
    if (answer !== 42) throw new Error(`6 * 7 came back as ${answer}`);
    return ms;
  });
}

async function weigh(lab, mode, paths) {
  const files = [];
  for (const path of paths) {
    const bytes = await (await fetch(lab.url(mode, path))).arrayBuffer();
    files.push({ path: path.split('?')[0], raw: bytes.byteLength, gzip: gzipSync(bytes).length });
  }
  return files;
}

const total = (figure, size) => figure?.files.reduce((sum, file) => sum + file[size], 0);

export function report(results) {
  const targets = [];
  const rows = [];
  for (const { work, quern, peers } of PAGES) {
    const of = (mode) => results.get(`start-up ${work}`, mode);
    const ratio = (visit) => best(peers.map((peer) => of(peer)?.[visit])) / of(quern)?.[visit];
    const gzip = total(of(quern), 'gzip');
    targets.push(
      target(
        `Fetched before the first result ${work}, gzipped MB`,
        '2 or less',
        gzip,
        megabytes,
        gzip <= DOWNLOAD_LIMIT,
      ),
      speedTarget(`Page load to first result ${work}`, 3, ratio('cold')),
    );
    for (const mode of [quern, ...peers]) {
      const figure = of(mode);
      const sizes = [total(figure, 'raw'), total(figure, 'gzip')].map(megabytes);
      rows.push([work, mode.name, ...sizes, number(figure?.cold), number(figure?.cached)]);
    }
    rows.push([work, '**ratio**', '', '', times(ratio('cold')), times(ratio('cached'))]);
  }
  const head = ['page', 'mode', 'fetched, MB', 'gzipped, MB', 'empty cache, ms', 'cached, ms'];
  return { targets, details: section('Page load to first result', markdown(head, rows, 2)) };
}
