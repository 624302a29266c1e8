import { messageOf, QuernError } from '../errors.js';
import { missingError, type Storage, whenFree } from './storage.js';

/** All databases lie under one folder, so that no name can reach the application's own files. */
const ROOT = 'quern';

const folderName = (name: string) => encodeURIComponent(name).replaceAll('.', '%2E');

const isNamed = (error: unknown, name: string) => (error as Error | undefined)?.name === name;

function lock(name: string): Promise<() => Promise<void>> {
  return whenFree(
    name,
    () =>
      new Promise<(() => Promise<void>) | undefined>((resolve, reject) => {
        const released = navigator.locks.request(`quern/${name}`, { ifAvailable: true }, (granted) => {
          if (!granted) return resolve(undefined);
          return new Promise<void>((release) =>
            resolve(async () => {
              release();
              await released;
            }),
          );
        });
        released.catch(reject);
      }),
  );
}

async function root(create: boolean): Promise<FileSystemDirectoryHandle> {
  return (await navigator.storage.getDirectory()).getDirectoryHandle(ROOT, { create });
}

function refusal(cause: unknown): QuernError {
  if (cause instanceof QuernError) return cause;
  if (isNamed(cause, 'QuotaExceededError'))
    return new QuernError('quota', 'the storage quota is full; free some space');
  const reason = isSecureContext ? messageOf(cause) : 'the page is not served over HTTPS';
  const message = `the browser refused persistent storage (${reason}); pass storage: 'memory' to work without it`;
  return new QuernError('storage', message, { cause });
}

export const opfs: Storage = {
  async hold(name, create) {
    let release: (() => Promise<void>) | undefined;
    try {
      release = await lock(name);
      return { folder: await (await root(create)).getDirectoryHandle(folderName(name), { create }), release };
    } catch (error) {
      await release?.();
      throw !create && isNamed(error, 'NotFoundError') ? missingError(name) : refusal(error);
    }
  },

  async remove(name) {
    let release: (() => Promise<void>) | undefined;
    try {
      release = await lock(name);
      const parent = await root(false);
      await whenFree(name, () =>
        parent.removeEntry(folderName(name), { recursive: true }).then(
          () => true,
          (error) => (isNamed(error, 'NoModificationAllowedError') ? undefined : Promise.reject(error)),
        ),
      );
    } catch (error) {
      if (!isNamed(error, 'NotFoundError')) throw refusal(error);
    } finally {
      await release?.();
    }
  },
};
