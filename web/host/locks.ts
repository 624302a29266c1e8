// Web Locks as promises.

import type { Release } from './storage.js';

/** Gives nothing if `ifAvailable` was asked for and the lock is held. */
export function tryLock(name: string, options: LockOptions): Promise<Release | undefined> {
  return new Promise((resolve, reject) => {
    const released = navigator.locks.request(name, options, (granted) => {
      if (!granted) return resolve(undefined);
      return new Promise<void>((release) =>
        resolve(async () => {
          release();
          await released;
        }),
      );
    });
    released.catch(reject);
  });
}

export const lock = (name: string, options: LockOptions = {}) => tryLock(name, options) as Promise<Release>;
