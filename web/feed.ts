import type { Connection } from './connection.js';
import type { Callback } from './protocol.js';
import { Scope } from './scope.js';

type Start = (push: Callback, manner: { signal: AbortSignal; isIdle(): boolean }) => Promise<void>;

/** The pieces of a stream or an export. The worker stays one piece ahead of the reader. */
export class Feed<T> {
  readonly #connection: Connection;
  readonly #scope: Scope;
  readonly #signal?: AbortSignal;
  #waiting?: { piece: T; resume(): void };
  #end?: { failed: boolean; error?: unknown };
  #wakers: (() => void)[] = [];

  constructor(connection: Connection, signal: AbortSignal | undefined, start: Start) {
    this.#connection = connection;
    this.#signal = signal;
    this.#scope = new Scope(connection, signal);
    const push = this.#scope.lend(
      (piece: T) =>
        new Promise<void>((resume) => {
          this.#waiting = { piece, resume };
          this.#changed();
        }),
    );
    start(push, { signal: this.#scope.signal, isIdle: () => this.#waiting !== undefined }).then(
      () => this.#finish({ failed: false }),
      (error) => this.#finish({ failed: true, error }),
    );
  }

  /** The next piece, or `undefined` at the end. */
  async next(): Promise<T | undefined> {
    while (!this.#waiting && !this.#end) await new Promise<void>((wake) => this.#wakers.push(wake));
    if (this.#end?.failed) throw this.#end.error;
    if (this.#end) return undefined;
    this.#signal?.throwIfAborted();
    const waiting = this.#waiting;
    this.#waiting = undefined;
    waiting?.resume();
    this.#changed();
    return waiting?.piece;
  }

  cancel(): void {
    this.#scope.abort();
    this.#finish({ failed: false });
  }

  #finish(end: { failed: boolean; error?: unknown }): void {
    this.#end ??= end;
    this.#waiting = undefined;
    this.#scope.end();
    this.#changed();
  }

  #changed(): void {
    this.#connection.updateKeepAlive();
    for (const wake of this.#wakers.splice(0)) wake();
  }
}
