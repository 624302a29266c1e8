// A database's folder in OPFS, whose files are closed when another tab takes its turn and opened again when next used.

import { lock, tryLock } from './locks.js';
import { type Folder, type Release, type StoredFile, type SyncHandle, whenFree } from './storage.js';
import { Turns } from './turns.js';

/** Safari has about 250 for the whole origin. */
const MOST_HANDLES = 96;

export const isNamed = (error: unknown, name: string) => (error as Error | undefined)?.name === name;

/** Turns the error of that name into `undefined`. */
export const unless = (name: string) => (error: unknown) => (isNamed(error, name) ? undefined : Promise.reject(error));

/** The folder is flat, so a path is one name. */
const entryName = (path: string) => path.replace(/[%/]/g, encodeURIComponent);

interface Movable {
  move(directory: FileSystemDirectoryHandle, name: string): Promise<void>;
}

interface Opened {
  handle: SyncHandle;
  isDirty: boolean;
}

export class OpfsFolder implements Folder {
  readonly turns: Turns;
  readonly #name: string;
  readonly #directory: FileSystemDirectoryHandle;
  readonly #locks: string;
  readonly #tell: (kind: 'ask' | 'unwanted') => void;
  /** The oldest first. */
  readonly #opened = new Map<string, Opened>();
  /** Flushes that failed as a file was closed, for its next use to report. */
  readonly #failures = new Map<string, unknown>();
  /** Files that are being let go of. */
  readonly #closing = new Map<string, Promise<unknown>>();
  readonly #askedFor = new Set<string>();

  /** The names of the database's locks begin with `locks`. */
  constructor(
    name: string,
    directory: FileSystemDirectoryHandle,
    locks: string,
    tell: (kind: 'ask' | 'unwanted') => void,
  ) {
    this.#name = name;
    this.#directory = directory;
    this.#locks = locks;
    this.#tell = tell;
    const closeAll = () => [...this.#opened.keys()].map((file) => this.#closeHandle(file));
    this.turns = new Turns(`${locks}/turn`, () => tell('ask'), closeAll);
  }

  get epoch(): number | undefined {
    return this.turns.current;
  }

  file(name: string, create: boolean): StoredFile {
    // Whoever has a file in use shares its lock, which keeps others from removing it between turns.
    const pinned: Promise<Release> = Promise.resolve(this.#closing.get(name)).then(() =>
      lock(`${this.#locks}/file/${name}`, { mode: 'shared' }),
    );
    let opening: Promise<boolean> | undefined;
    let isClosed = false;
    const open = async () => {
      await pinned;
      const entry = await this.#directory.getFileHandle(entryName(name), { create }).catch(unless('NotFoundError'));
      create = false;
      if (entry) await this.turns.during(() => this.#openHandle(name, entry));
      if (isClosed) this.#closeHandle(name);
      return entry !== undefined;
    };
    return {
      handle: (willWrite) => {
        const opened = this.#opened.get(name);
        if (opened && willWrite) opened.isDirty = true;
        return opened?.handle;
      },
      reopen: () => {
        const failure = this.#failures.get(name);
        if (this.#failures.delete(name)) return Promise.reject(failure);
        opening ??= open().finally(() => (opening = undefined));
        return opening;
      },
      close: () => {
        isClosed = true;
        this.#opened.get(name)?.handle.close();
        this.#opened.delete(name);
        this.#failures.delete(name);
        const closing = Promise.allSettled([opening])
          .then(() => pinned)
          .then((release) => release())
          .catch(() => {});
        this.#closing.set(name, closing);
        closing.then(() => this.#closing.get(name) === closing && this.#closing.delete(name));
      },
    };
  }

  async remove(name: string): Promise<void> {
    await this.#closing.get(name);
    const release = await tryLock(`${this.#locks}/file/${name}`, { ifAvailable: true });
    if (!release) {
      if (!this.#askedFor.has(name)) this.#tell('unwanted');
      this.#askedFor.add(name);
      throw new Error('another tab is reading it');
    }
    this.#askedFor.delete(name);
    await this.#directory.removeEntry(entryName(name)).catch(unless('NotFoundError')).finally(release);
  }

  async rename(from: string, to: string): Promise<void> {
    const releases: Release[] = [];
    try {
      for (const name of [from, to]) {
        await this.#closing.get(name);
        releases.push(await whenFree(this.#name, () => tryLock(`${this.#locks}/file/${name}`, { ifAvailable: true })));
      }
      const entry = await this.#directory.getFileHandle(entryName(from));
      await (entry as unknown as Movable).move(this.#directory, entryName(to));
    } finally {
      await Promise.all(releases.map((release) => release()));
    }
  }

  async list(): Promise<string[]> {
    const names = [];
    for await (const name of this.#directory.keys()) names.push(name.replace(/%2[5F]/g, decodeURIComponent));
    return names;
  }

  async release(): Promise<void> {
    await Promise.all(this.#closing.values());
    await this.turns.end();
  }

  async #openHandle(name: string, entry: FileSystemFileHandle): Promise<void> {
    const open = () => (entry as unknown as { createSyncAccessHandle(): Promise<SyncHandle> }).createSyncAccessHandle();
    // The handles of a page that has just gone can outlive its locks by two seconds.
    const handle = await whenFree(this.#name, () => open().catch(unless('NoModificationAllowedError')));
    this.#opened.set(name, { handle, isDirty: false });
    const [oldest] = this.#opened.keys();
    if (this.#opened.size > MOST_HANDLES) this.#closeHandle(oldest);
  }

  /** A later flush would be through another handle, which need not cover what this one wrote. */
  #closeHandle(name: string): void {
    const opened = this.#opened.get(name);
    this.#opened.delete(name);
    try {
      if (opened?.isDirty) opened.handle.flush();
    } catch (error) {
      this.#failures.set(name, error);
    }
    opened?.handle.close();
  }
}
