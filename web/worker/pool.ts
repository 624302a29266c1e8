// Starts the threads of rayon's pool. The build puts this file in place of wasm-bindgen-rayon's own helper, which
// cannot serve bundlers, plain pages and Node at once, and never reports a worker that fails to load.

import type { Thread } from '../protocol.js';
import type { Environment } from './environment.js';

const PATIENCE_MS = 10_000;

/** The first and only message to a thread of the pool. */
export interface Enlistment {
  kind: 'enlist';
  module: WebAssembly.Module;
  memory: WebAssembly.Memory;
  receiver: number;
  alarm: string;
}

interface PoolBuilder {
  numThreads(): number;
  receiver(): number;
  build(): void;
}

let setting: { spawn: Environment['spawn']; alarm: string };

/** Held for good: Firefox collects a worker that nothing refers to, and the threads read the builder's memory. */
const held: unknown[] = [];

export function preparePool(spawn: Environment['spawn'], alarm: string): void {
  setting = { spawn, alarm };
}

/** Called by `initThreadPool`. Rejects if a thread does not start, and rayon is then left unused. */
export async function startWorkers(module: WebAssembly.Module, memory: WebAssembly.Memory, builder: PoolBuilder) {
  held.push(builder);
  let timer: ReturnType<typeof setTimeout> | undefined;
  const enlist = () =>
    new Promise((ready, fail) => {
      const thread: Thread<Enlistment, unknown> = setting.spawn();
      held.push(thread);
      thread.listen(ready);
      thread.onFailure(fail);
      thread.post({ kind: 'enlist', module, memory, receiver: builder.receiver(), alarm: setting.alarm });
    });
  const late = new Promise((_, fail) => {
    timer = setTimeout(fail, PATIENCE_MS);
  });
  // Threads that did start are left asleep on a failure: ending one could leave a lock of the shared memory held.
  await Promise.race([Promise.all(Array.from({ length: builder.numThreads() }, enlist)), late]).finally(() =>
    clearTimeout(timer),
  );
  builder.build();
}
