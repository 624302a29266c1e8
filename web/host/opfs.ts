import { messageOf, QuernError } from '../errors.js';
import { Lease, tryLock } from './locks.js';
import { isNamed, OpfsFolder, unless } from './opfs-folder.js';
import { missingError, ROOT_FILE, type Storage, whenFree } from './storage.js';

type Notice = { kind: 'ask' | 'unwanted' } | { kind: 'change'; tables: string[] };

/** All databases lie under one folder, so that no name can reach the application's own files. */
const ROOT = 'quern';

const folderName = (name: string) => encodeURIComponent(name).replaceAll('.', '%2E');

const lockName = (name: string) => `quern/${folderName(name)}`;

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
  async hold(name, create, neighbours) {
    const directory = await root(create)
      .then((parent) => parent.getDirectoryHandle(folderName(name), { create }))
      .catch((error) =>
        Promise.reject(!create && isNamed(error, 'NotFoundError') ? missingError(name) : refusal(error)),
      );
    const locks = lockName(name);
    const channel = new BroadcastChannel(locks);
    const tell = (notice: Notice) => channel.postMessage(notice);
    const folder = new OpfsFolder(name, directory, locks, (kind) => tell({ kind }));
    channel.onmessage = ({ data }: MessageEvent<Notice>) => {
      if (data.kind === 'change') neighbours.onChange(data.tables);
      else if (data.kind === 'ask') folder.turns.onAsked();
      else neighbours.onUnwanted();
    };
    const writing = new Lease(`${locks}/write`);
    return {
      folder,
      lockWrites: (signal) => writing.take(signal),
      tryLockWrites: () => tryLock(`${locks}/write`, { ifAvailable: true }),
      announce: (tables) => tell({ kind: 'change', tables }),
      attend: ({ hidden }) => folder.turns.setHidden(hidden),
      release: () =>
        folder
          .release()
          .finally(() => writing.end())
          .finally(() => channel.close()),
    };
  },

  async remove(name) {
    try {
      // Every holder has the root file in use.
      const release = await whenFree(name, () => tryLock(`${lockName(name)}/file/${ROOT_FILE}`, { ifAvailable: true }));
      const remove = async () => (await root(false)).removeEntry(folderName(name), { recursive: true });
      await whenFree(name, () => remove().then(() => true, unless('NoModificationAllowedError'))).finally(release);
    } catch (error) {
      if (!isNamed(error, 'NotFoundError')) throw refusal(error);
    }
  },
};
