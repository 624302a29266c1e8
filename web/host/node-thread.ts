import { Worker } from 'node:worker_threads';
import { messageOf } from '../errors.js';
import type { Thread } from '../protocol.js';

export function nodeThread<Out, In>(script: URL): Thread<Out, In> {
  // Flags of the main script, such as --input-type, would break the worker's.
  const worker = new Worker(script, { execArgv: [] });
  return {
    post: (message, transfer) => worker.postMessage(message, transfer),
    listen: (receive) => worker.on('message', receive),
    onFailure: (fail) => worker.on('error', (error) => fail(messageOf(error))),
    keepAlive: (alive) => (alive ? worker.ref() : worker.unref()),
    terminate: () => void worker.terminate(),
  };
}
