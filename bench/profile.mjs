// CPU profiles of a page's workers. They come from a trace, which reaches threads that never return to an event loop.

import { once } from 'node:events';
import { writeResult } from './results.mjs';

const TOP = 25;
/** Where a thread sits when it has nothing to do. */
const WAITING = /^\((idle|program)\)$|futex_wait/;

/** Runs `work`, saves a .cpuprofile for each worker, and prints the functions with the most self time. */
export async function profile(page, label, work) {
  const cdp = await page.context().newCDPSession(page);
  const events = [];
  cdp.on('Tracing.dataCollected', ({ value }) => events.push(value));
  await cdp.send('Tracing.start', { traceConfig: { includedCategories: ['disabled-by-default-v8.cpu_profiler'] } });
  let value;
  try {
    value = await work();
  } finally {
    await Promise.all([
      once(cdp, 'Tracing.tracingComplete', { signal: AbortSignal.timeout(30_000) }),
      cdp.send('Tracing.end'),
    ]);
  }
  const profiles = workerProfiles(events.flat());
  const paths = profiles.map((each, i) => writeResult(`${label}-${i}.cpuprofile`, each));
  printTop(label, profiles);
  console.error(`saved ${paths.join(' ')}`);
  return value;
}

function workerProfiles(events) {
  const thread = ({ pid, tid }) => `${pid}/${tid}`;
  const workers = events.filter(({ name, args }) => name === 'thread_name' && args.name.includes('Worker')).map(thread);
  return events
    .filter((event) => event.name === 'Profile' && workers.includes(thread(event)))
    .map((head) => {
      const chunks = events
        .filter(({ name, pid, id }) => name === 'ProfileChunk' && pid === head.pid && id === head.id)
        .map(({ args }) => args.data);
      const nodes = new Map(chunks.flatMap(({ cpuProfile }) => cpuProfile?.nodes ?? []).map((node) => [node.id, node]));
      for (const node of nodes.values()) node.children = [];
      for (const node of nodes.values()) nodes.get(node.parent)?.children.push(node.id);
      const timeDeltas = chunks.flatMap((chunk) => chunk.timeDeltas ?? []);
      return {
        nodes: [...nodes.values()],
        samples: chunks.flatMap(({ cpuProfile }) => cpuProfile?.samples ?? []),
        timeDeltas,
        startTime: head.ts,
        endTime: timeDeltas.reduce((end, delta) => end + delta, head.ts),
      };
    });
}

/** A Rust name without its crates' hashes, or the modules in front of types and functions. */
const shorten = (name) =>
  name.replace(/\[[0-9a-f]{8,}\]/g, '').replace(/(?<![\w:])(?:[a-z_0-9]+::)+(?=[A-Z]|\w+::\w)/g, '');

const add = (totals, key, ms) => totals.set(key, (totals.get(key) ?? 0) + ms);
const largestFirst = (totals) => [...totals].sort((a, b) => b[1] - a[1]);

function printTop(label, profiles) {
  const selfMs = new Map();
  const callers = new Map();
  const threads = profiles.map(({ nodes, samples, timeDeltas, startTime, endTime }) => {
    const byId = new Map(nodes.map((node) => [node.id, node]));
    const nameOf = (id) => byId.get(id)?.callFrame.functionName || '(anonymous)';
    let busy = 0;
    for (const [i, id] of samples.entries()) {
      const name = nameOf(id);
      if (WAITING.test(name)) continue;
      const ms = (timeDeltas[i + 1] ?? 0) / 1000;
      add(selfMs, name, ms);
      if (!callers.has(name)) callers.set(name, new Map());
      add(callers.get(name), nameOf(byId.get(id).parent), ms);
      busy += ms;
    }
    return `${busy.toFixed(0)} of ${((endTime - startTime) / 1000).toFixed(0)} ms`;
  });
  const total = [...selfMs.values()].reduce((sum, ms) => sum + ms, 0);
  console.error(`\nProfile of ${label}: self time, function <- main caller. Workers busy: ${threads.join(', ')}`);
  for (const [name, ms] of largestFirst(selfMs).slice(0, TOP)) {
    const figures = `${((100 * ms) / total).toFixed(1).padStart(5)}% ${ms.toFixed(0).padStart(6)} ms`;
    const [[caller]] = largestFirst(callers.get(name));
    console.error(`${figures}  ${shorten(name).slice(0, 150)}  <- ${shorten(caller).slice(0, 70)}`);
  }
}
