// A database's folder under Node. Processes have its files open side by side, and one that is removed stays readable by
// those that have it open, so they share nothing but the lock on writes.

import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { asQuernError, QuernError } from '../errors.js';
import { CHANGES_FILE, Changes } from './disk-changes.js';
import {
  type Folder,
  missingError,
  type Release,
  ROOT_FILE,
  type Storage,
  type SyncHandle,
  sleep,
  whenFree,
} from './storage.js';

/** The names that the engine gives its files. The folder may hold the user's as well. */
const isOwn = (file: string) => file === ROOT_FILE || file === CHANGES_FILE || /^quern-data-\d+\.qtx$/.test(file);

/** The name under which OPFS reports the same trouble. */
const ERROR_NAMES: Record<string, string> = {
  ENOSPC: 'QuotaExceededError',
  EDQUOT: 'QuotaExceededError',
  EFBIG: 'QuotaExceededError',
};

const codeOf = (error: unknown) => (error as NodeJS.ErrnoException).code ?? '';

function likeOpfs<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw Object.assign(error as Error, { name: ERROR_NAMES[codeOf(error)] ?? 'Error' });
  }
}

function syncHandle(descriptor: number): SyncHandle {
  return {
    read: (into, { at }) => fs.readSync(descriptor, into, 0, into.length, at),
    write: (bytes, { at }) => likeOpfs(() => fs.writeSync(descriptor, bytes, 0, bytes.length, at)),
    flush: () => likeOpfs(() => fs.fdatasyncSync(descriptor)),
    truncate: (length) => likeOpfs(() => fs.ftruncateSync(descriptor, length)),
    getSize: () => fs.fstatSync(descriptor).size,
    close: () => fs.closeSync(descriptor),
  };
}

/** A new file's name is durable only once its folder is flushed. Windows has no such step. */
function flushFolder(path: string): void {
  if (process.platform === 'win32') return;
  const descriptor = fs.openSync(path, 'r');
  try {
    fs.fsyncSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

const MISSING = ['ENOENT', 'ENOTDIR', 'EISDIR'];

/** Gives nothing if there is no such file. One that the user has protected is opened to read. */
function openFile(path: string, create: boolean, writable: boolean): number | undefined {
  const { O_CREAT, O_NONBLOCK, O_RDONLY, O_RDWR } = fs.constants;
  try {
    const descriptor = fs.openSync(path, O_NONBLOCK | (create ? O_RDWR | O_CREAT : writable ? O_RDWR : O_RDONLY));
    return fs.fstatSync(descriptor).isFile() ? descriptor : void fs.closeSync(descriptor);
  } catch (error) {
    if (MISSING.includes(codeOf(error))) return undefined;
    if (create || !writable || path.endsWith(ROOT_FILE) || !['EACCES', 'EPERM'].includes(codeOf(error))) throw error;
    return openFile(path, false, false);
  }
}

function listFiles(root: string, folder: string, isDeep: boolean): string[] {
  try {
    return fs.readdirSync(join(root, folder), { withFileTypes: true }).flatMap((entry) => {
      const path = folder + entry.name;
      return !entry.isDirectory() ? [path] : isDeep ? listFiles(root, `${path}/`, true) : [];
    });
  } catch (error) {
    if (folder && MISSING.includes(codeOf(error))) return [];
    throw error;
  }
}

function diskFolder(path: string, writable: boolean): Folder & { isDeleted(): boolean } {
  let root: number | undefined;
  return {
    file(name, create) {
      let handle: SyncHandle | undefined;
      const open = () => {
        // Even a reader writes temporary files.
        const descriptor = openFile(join(path, name), create, writable);
        if (descriptor === undefined) return;
        handle = syncHandle(descriptor);
        if (name === ROOT_FILE) root = descriptor;
        if (create) flushFolder(path);
      };
      return {
        handle: () => handle,
        async reopen() {
          likeOpfs(open);
          return handle !== undefined;
        },
        close() {
          if (name === ROOT_FILE) root = undefined;
          handle?.close();
        },
      };
    },
    remove: async (name) => fs.rmSync(join(path, name), { force: true }),
    async rename(from, to) {
      const target = join(path, to);
      likeOpfs(() => fs.mkdirSync(dirname(target), { recursive: true }));
      fs.renameSync(join(path, from), target);
      flushFolder(dirname(target));
    },
    list: async (folder, isDeep) => listFiles(path, folder, isDeep),
    epoch: undefined,
    isDeleted: () => root !== undefined && fs.fstatSync(root).nlink === 0,
  };
}

/**
 * Node has no `flock`, so each system uses something else that ends with its process: the name of a listening socket
 * or pipe, or on macOS and the BSDs a lock taken by `open`.
 */
async function tryLock(path: string): Promise<Release | undefined> {
  const name = `quern-${createHash('sha256').update(path).digest('hex')}`;
  try {
    if (process.platform !== 'linux' && process.platform !== 'win32') {
      const O_EXLOCK = 0x20;
      const descriptor = fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK | O_EXLOCK);
      return async () => fs.closeSync(descriptor);
    }
    const address = process.platform === 'linux' ? `\0${name}` : `\\\\.\\pipe\\${name}`;
    const server = createServer((socket) => socket.destroy()).unref();
    await new Promise<void>((resolve, reject) =>
      server.once('error', reject).listen({ path: address, exclusive: true }, resolve),
    );
    return () => new Promise((resolve) => server.close(() => resolve()));
  } catch (error) {
    if (['EADDRINUSE', 'EAGAIN'].includes(codeOf(error))) return undefined;
    throw error;
  }
}

export const disk: Storage = {
  async hold(name, create, neighbours) {
    let path: string;
    try {
      if (create) fs.mkdirSync(name, { recursive: true });
      path = fs.realpathSync.native(name);
    } catch (error) {
      if (!create && codeOf(error) === 'ENOENT') throw missingError(name);
      throw asQuernError(error, 'storage', `could not open the database "${name}"`);
    }
    const [folder, changes] = [diskFolder(path, create), new Changes(path, neighbours.onChange)];
    return {
      folder,
      async lockWrites(signal) {
        for (; !signal.aborted; await sleep(1 + 3 * Math.random())) {
          const release = await tryLock(path);
          if (!release) continue;
          if (!folder.isDeleted()) return release;
          await release();
          throw new QuernError('not_found', `the database "${name}" has been deleted; close it and open it again`);
        }
        throw signal.reason;
      },
      tryLockWrites: () => tryLock(path),
      announce: (tables) => changes.announce(tables),
      attend: ({ listening }) => changes.listen(listening),
      release: async () => changes.listen(false),
    };
  },

  async remove(name) {
    if (!fs.existsSync(name)) return;
    const release = await whenFree(name, () => tryLock(fs.realpathSync.native(name)));
    try {
      const files = fs.readdirSync(name);
      const own = files.filter((file) => isOwn(file));
      for (const file of own) fs.unlinkSync(join(name, file));
      if (own.length === files.length) fs.rmdirSync(fs.realpathSync(name));
    } catch (error) {
      throw asQuernError(error, 'storage', `could not delete the database "${name}"`);
    } finally {
      await release();
    }
  },
};
