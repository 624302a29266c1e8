// Where databases are kept: OPFS in a browser, the disk in Node. Any number of holders may have one open at once.

import { QuernError } from '../errors.js';

export type Release = () => Promise<void>;

export interface Storage {
  hold(name: string, create: boolean, neighbours: Neighbours): Promise<Held>;
  remove(name: string): Promise<void>;
}

/** What a holder hears from the others. */
export interface Neighbours {
  onChange(tables: string[]): void;
  /** Another wants to remove a file that this one has open. */
  onUnwanted(): void;
}

export interface Held {
  folder: Folder;
  /** Waits until no other holder writes. The lock ends with its thread, however that ends. */
  lockWrites(signal: AbortSignal): Promise<Release>;
  tryLockWrites(): Promise<Release | undefined>;
  /** Tells the other holders. The caller has the lock on writes. */
  announce(tables: string[]): void;
  /** Whether anything here wants to hear of their changes, and whether the page is out of sight. */
  attend(state: { listening: boolean; hidden: boolean }): void;
  release: Release;
}

/** What `crate/wasm/src/folder.rs` keeps its files in. */
export interface Folder {
  /** The file is opened by its first `reopen`. */
  file(name: string, create: boolean): StoredFile;
  /** Rejects if that would take the file from a holder who is reading it. */
  remove(name: string): Promise<void>;
  /** In one step, and in place of any file of that name. Both are closed here. */
  rename(from: string, to: string): Promise<void>;
  /** At least the paths of the files in `folder`, which is empty or ends in a slash, and if `isDeep` below it. */
  list(folder: string, isDeep: boolean): Promise<string[]>;
  /** The same for as long as no other holder can have written, and `undefined` while they can. */
  readonly epoch: number | undefined;
}

export interface StoredFile {
  /** Good until the current task ends. There is none while the file has to be opened again. */
  handle(willWrite: boolean): SyncHandle | undefined;
  /** Resolves to whether the file exists. */
  reopen(): Promise<boolean>;
  close(): void;
}

/** The part of `FileSystemSyncAccessHandle` that is used. */
export interface SyncHandle {
  read(into: Uint8Array, options: { at: number }): number;
  write(bytes: Uint8Array, options: { at: number }): number;
  flush(): void;
  truncate(length: number): void;
  getSize(): number;
  close(): void;
}

export const ROOT_FILE = 'quern-root';

/** Long enough for Chromium to end the worker of a page that was reloaded in the middle of a query. */
const PATIENCE_MS = 4000;
const RETRY_MS = 15;

export const sleep = (ms: number) => new Promise<void>((resolve) => setTimeout(resolve, ms));

/** Repeats `attempt` while it gives `undefined`, for a bounded time. */
export async function whenFree<T>(name: string, attempt: () => Promise<T | undefined>): Promise<T> {
  const deadline = performance.now() + PATIENCE_MS;
  do {
    const outcome = await attempt();
    if (outcome !== undefined) return outcome;
    await sleep(RETRY_MS);
  } while (performance.now() < deadline);
  throw new QuernError(
    'busy',
    `the database "${name}" is in use here or in another tab or process; close it there first`,
  );
}

export function missingError(name: string): QuernError {
  return new QuernError('not_found', `there is no database "${name}"; open it without readOnly to create it`);
}
