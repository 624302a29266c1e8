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

/** Getting a lock takes as long as a small write, so one that has been used is kept until it has been held this long. */
const LEASE_MS = 20;

/** A lock for one user at a time, who often wants it again at once. */
export class Lease {
  readonly #name: string;
  #held?: { release: Release; until: number };
  #timer?: ReturnType<typeof setTimeout>;

  constructor(name: string) {
    this.#name = name;
  }

  async take(signal: AbortSignal): Promise<Release> {
    clearTimeout(this.#timer);
    this.#held ??= { release: await lock(this.#name, { signal }), until: performance.now() + LEASE_MS };
    const { until } = this.#held;
    return async () => {
      const left = until - performance.now();
      if (left > 0) this.#timer = setTimeout(() => this.end(), left);
      else await this.end();
    };
  }

  async end(): Promise<void> {
    const held = this.#held;
    clearTimeout(this.#timer);
    this.#held = undefined;
    await held?.release();
  }
}
