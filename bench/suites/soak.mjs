// Two tabs at mixed work on one database for twenty minutes: errors, and whether memory and storage level off.

import { QUERN } from '../engines/modes.mjs';
import { count, markdown, megabytes, section, target, times } from '../report.mjs';

const WORK = 'soak';
const SAMPLE_MS = 10_000;
const PARTS = 4;
/** The last part's peak may be this much over the second's. The first is the warm-up. */
const GROWTH = 1.1;
const GAUGES = { memory: 'wasm memory', heap: "the pages' heaps", storage: 'storage' };

async function storedBytes() {
  const sizeOf = async (handle) => {
    if (handle.kind === 'file') return (await handle.getFile()).size;
    let bytes = 0;
    for await (const member of handle.values()) bytes += await sizeOf(member).catch(() => 0);
    return bytes;
  };
  return sizeOf(
    await (await (await navigator.storage.getDirectory()).getDirectoryHandle('quern')).getDirectoryHandle('soak'),
  );
}

async function soak(lab, mode, tabs) {
  for (const [seed, { page, evaluate }] of tabs.entries()) {
    await page.goto(lab.url(mode, '/page/'));
    await evaluate(
      async (seed) => Object.assign(window, await (await import('/page/mixed.mjs')).start(seed)) && null,
      seed + 1,
    );
  }
  const inspectors = await Promise.all(tabs.map(({ page }) => page.context().newCDPSession(page)));
  const heapOf = (inspector) =>
    inspector.send('HeapProfiler.collectGarbage').then(() => inspector.send('Runtime.getHeapUsage'));
  const [samples, sum] = [[], (all, name) => all.reduce((total, own) => total + own[name], 0)];
  while (samples.length * SAMPLE_MS < lab.options.minutes * 60_000) {
    const states = await Promise.all(tabs.map(({ evaluate }) => evaluate((ms) => window.work(ms), SAMPLE_MS)));
    const [memory, done, aborted] = ['memory', 'done', 'aborted'].map((name) => sum(states, name));
    const heap = sum(await Promise.all(inspectors.map(heapOf)), 'usedSize');
    const errors = states.flatMap((state) => state.errors);
    samples.push({ memory, heap, storage: await tabs[0].evaluate(storedBytes), done, aborted, errors: errors.length });
    console.error(JSON.stringify(samples.at(-1)));
    lab.results.set(WORK, mode, { samples });
    if (errors.length > 0) throw new Error(errors.join('; '));
  }
}

export async function measure(lab) {
  const withTab = (use) => lab.withPage((page, evaluate) => use({ page, evaluate }));
  for (const mode of lab.chosen([QUERN])) {
    await lab.results.attempt(WORK, () => withTab((one) => withTab((other) => soak(lab, mode, [one, other]))));
  }
}

export function report(results, _tables, { minutes }) {
  const { samples = [] } = results.get(WORK, QUERN) ?? {};
  const { done, aborted, errors } = samples.at(-1) ?? {};
  const partOf = (part) => samples.slice((part * samples.length) / PARTS, ((part + 1) * samples.length) / PARTS);
  const peaks = (gauge) =>
    Array.from({ length: PARTS }, (_, part) => Math.max(...partOf(part).map((sample) => sample[gauge])));
  const growth = Math.max(...Object.keys(GAUGES).map((gauge) => peaks(gauge)[PARTS - 1] / peaks(gauge)[1]));
  const rows = Object.entries(GAUGES).map(([gauge, label]) => [label, ...peaks(gauge).map(megabytes)]);
  const outcome = () => `${count(errors)} in ${count(done)} calls and ${count(aborted)} aborts`;
  return {
    targets: [
      target(`Errors in ${minutes} minutes of two tabs`, '0', errors, outcome, errors === 0),
      target(
        "The same: memory and storage, the last quarter's peak over the second's",
        `${GROWTH}x or less`,
        growth,
        times,
        growth <= GROWTH,
      ),
    ],
    details: section(
      'Two tabs at mixed work',
      markdown(['peak, MB', 'first quarter', 'second', 'third', 'last'], rows),
    ),
  };
}
