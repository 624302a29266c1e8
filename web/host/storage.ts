// Where databases are kept: OPFS in a browser, the disk in Node.

import { QuernError } from '../errors.js';

export interface Storage {
  /** Takes the database for this caller alone, until it is released or the thread ends. */
  hold(name: string, create: boolean): Promise<Held>;
  remove(name: string): Promise<void>;
}

export interface Held {
  folder: FileSystemDirectoryHandle;
  release(): Promise<void>;
}

/** Long enough for Chromium to end the worker of a page that was reloaded in the middle of a query. */
const PATIENCE_MS = 4000;
const RETRY_MS = 15;

/** Repeats `attempt` while it gives `undefined`, for a bounded time. */
export async function whenFree<T>(name: string, attempt: () => Promise<T | undefined>): Promise<T> {
  const deadline = performance.now() + PATIENCE_MS;
  do {
    const outcome = await attempt();
    if (outcome !== undefined) return outcome;
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  } while (performance.now() < deadline);
  throw new QuernError(
    'busy',
    `the database "${name}" is open here or in another tab or process; close it there first`,
  );
}

export function missingError(name: string): QuernError {
  return new QuernError('not_found', `there is no database "${name}"; open it without readOnly to create it`);
}
