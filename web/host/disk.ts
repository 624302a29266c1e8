// A database's folder under Node, shaped like the part of OPFS that the engine uses.

import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { asQuernError } from '../errors.js';
import { type Held, missingError, type Storage, whenFree } from './storage.js';

/** The names that the engine gives its files. The folder may hold the user's as well. */
const OWN_FILE = /^quern-(root|data-\d+\.qtx)$/;

/** The name under which OPFS reports the same trouble. */
const ERROR_NAMES: Record<string, string> = {
  ENOENT: 'NotFoundError',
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

function syncHandle(descriptor: number) {
  type At = { at: number };
  return {
    read: (into: Uint8Array, { at }: At) => fs.readSync(descriptor, into, 0, into.length, at),
    write: (bytes: Uint8Array, { at }: At) => likeOpfs(() => fs.writeSync(descriptor, bytes, 0, bytes.length, at)),
    flush: () => likeOpfs(() => fs.fdatasyncSync(descriptor)),
    truncate: (length: number) => likeOpfs(() => fs.ftruncateSync(descriptor, length)),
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

function folderHandle(path: string, writable: boolean): FileSystemDirectoryHandle {
  const handle = {
    getFileHandle: async (name: string, { create }: { create: boolean }) => ({
      createSyncAccessHandle: async () =>
        likeOpfs(() => {
          const { O_CREAT, O_RDONLY, O_RDWR } = fs.constants;
          const descriptor = fs.openSync(join(path, name), (writable ? O_RDWR : O_RDONLY) | (create ? O_CREAT : 0));
          if (create) flushFolder(path);
          return syncHandle(descriptor);
        }),
    }),
    removeEntry: async (name: string) => likeOpfs(() => fs.unlinkSync(join(path, name))),
    async *keys() {
      yield* fs.readdirSync(path);
    },
  };
  return handle as unknown as FileSystemDirectoryHandle;
}

/**
 * Node has no `flock`, so each system uses something else that ends with its process: the name of a listening socket
 * or pipe, or on macOS and the BSDs a lock taken by `open`.
 */
async function tryLock(path: string): Promise<Held['release'] | undefined> {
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
  async hold(name, create) {
    try {
      if (create) fs.mkdirSync(name, { recursive: true });
      const path = fs.realpathSync.native(name);
      return { folder: folderHandle(path, create), release: await whenFree(name, () => tryLock(path)) };
    } catch (error) {
      if (!create && codeOf(error) === 'ENOENT') throw missingError(name);
      throw asQuernError(error, 'storage', `could not open the database "${name}"`);
    }
  },

  async remove(name) {
    if (!fs.existsSync(name)) return;
    const { release } = await disk.hold(name, false);
    try {
      const files = fs.readdirSync(name);
      const own = files.filter((file) => OWN_FILE.test(file));
      for (const file of own) fs.unlinkSync(join(name, file));
      if (own.length === files.length) fs.rmdirSync(fs.realpathSync(name));
    } catch (error) {
      throw asQuernError(error, 'storage', `could not delete the database "${name}"`);
    } finally {
      await release();
    }
  },
};
