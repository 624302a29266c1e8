import { receiveError, type SentError } from '../errors.js';
import type { Operation } from '../generated/single/engine.js';

export type Outcome<T> = [value?: T, error?: SentError];

/**
 * Polls an operation of the engine to its end. An abort drops it, unless it `mustFinish`, as a write must to take back
 * what it wrote.
 *
 * The engine reports errors and panics as values, so whatever it throws is a trap. Nothing here catches one: as an
 * uncaught error of the worker it reaches the page, which starts another.
 */
export function drive<T>(operation: Operation, signal: AbortSignal, mustFinish = false): Promise<T> {
  return new Promise((resolve, reject) => {
    let isQueued = false;
    let isOver = false;

    function end(): void {
      isOver = true;
      signal.removeEventListener('abort', abort);
      operation.free();
    }

    function abort(): void {
      operation.abort();
      if (mustFinish) return;
      end();
      reject(signal.reason);
    }

    function wake(): void {
      if (!isQueued) queueMicrotask(poll);
      isQueued = true;
    }

    function poll(): void {
      isQueued = false;
      if (isOver) return;
      const outcome: Outcome<T> = [];
      if (!operation.poll(wake, outcome)) return;
      end();
      const [value, error] = outcome;
      if (error) reject(receiveError(error));
      else resolve(value as T);
    }

    signal.addEventListener('abort', abort);
    if (signal.aborted) queueMicrotask(abort);
    wake();
  });
}
