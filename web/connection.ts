// The page's end of the line to the coordinator worker: calls, callbacks, aborts, and a new worker after a trap.

import { asQuernError, closedError, QuernError, receiveError, sendError } from './errors.js';
import { Outside } from './outside.js';
import type { Callback, Method, Methods, Settings, Thread, ToPage, ToWorker } from './protocol.js';
import type { ChangeEvent, Info } from './types.js';
import { buffersOf } from './values/wire.js';

interface Pending {
  resolve(value: unknown): void;
  reject(error: unknown): void;
  /** A stream whose reader has not asked for more, which must not keep a Node process alive. */
  isIdle?(): boolean;
}

interface Manner extends Pick<Pending, 'isIdle'> {
  signal?: AbortSignal;
}

/** After an abort these still wait for the worker, which alone knows whether the change was made. */
const WRITES: readonly Method[] = [
  'import',
  'attach',
  'detach',
  'drop',
  'statement',
  'splStatement',
  'writeFile',
  'removeFile',
  'createIndex',
  'dropIndex',
  'delete',
  'dropZone',
  'compact',
];

type Code = 'module' | 'part';
type Choices = Omit<Settings, Code | 'outside' | 'alarm'>;

export class Connection {
  /** Repeats, on a new worker, what the old one knew and storage does not hold. */
  onRestart = () => {};
  readonly outside = new Outside();
  readonly #listeners = new Set<(event: ChangeEvent) => void>();

  readonly #spawn: () => Thread<ToWorker, ToPage>;
  readonly #choices: Choices;
  readonly #code: Pick<Settings, Code | 'outside'>;
  readonly #pending = new Map<number, Pending>();
  readonly #callbacks = new Map<Callback, (value: never) => unknown>();
  #info: Info;
  #lastId = 0;
  #worker?: Thread<ToWorker, ToPage>;
  #alarm?: BroadcastChannel;
  #isOpen = false;
  /** Why no more calls are taken. */
  #ended?: unknown;
  #closing?: Promise<void>;

  constructor(spawn: () => Thread<ToWorker, ToPage>, load: Record<Code, (name: never) => unknown>, choices: Choices) {
    this.#spawn = spawn;
    this.#choices = choices;
    this.#code = {
      module: this.register(load.module),
      part: this.register(load.part),
      outside: this.register(this.outside.answer),
    };
    this.#info = Object.freeze({ threads: choices.threads, storage: choices.storage });
  }

  get info(): Info {
    return this.#info;
  }

  /** Starts a worker. Calls may follow at once: the worker keeps them until the database is open. */
  async open(signal?: AbortSignal): Promise<void> {
    try {
      const alarm = `quern/${crypto.getRandomValues(new Uint32Array(4)).join('-')}`;
      this.#start(alarm);
      await this.call('open', [{ ...this.#choices, ...this.#code, alarm }], { signal });
      this.#isOpen = true;
    } catch (error) {
      const reason = signal?.aborted ? signal.reason : asQuernError(error, 'unsupported', 'could not start a worker');
      this.#ended ??= reason;
      this.#stop(reason);
      throw reason;
    }
  }

  close(): Promise<void> {
    this.#closing ??= (async () => {
      const closed = this.#ended ? undefined : this.call('close', []);
      this.#ended = closedError();
      // A worker that fails now lets go of its files by ending, which is all that was asked.
      await closed?.catch(() => {});
      this.#stop(this.#ended);
      await this.outside.endAll();
    })();
    return this.#closing;
  }

  /** Returns the function that stops it. */
  listen(listener: (event: ChangeEvent) => void): () => void {
    // The same function may listen twice.
    const own = (event: ChangeEvent) => listener(event);
    this.#listeners.add(own);
    this.#attend();
    return () => {
      this.#listeners.delete(own);
      this.#attend();
    };
  }

  readonly #attend = () => {
    this.#worker?.post({
      kind: 'attend',
      listening: this.#listeners.size > 0,
      hidden: globalThis.document?.hidden ?? false,
    });
  };

  /** Lets the worker call `callback`, which may return a promise, until it is released. */
  register(callback: (value: never) => unknown): Callback {
    this.#callbacks.set(++this.#lastId, callback);
    return this.#lastId;
  }

  release(callback: Callback): void {
    this.#callbacks.delete(callback);
  }

  /** Sends the call before it returns, so the worker gets calls in the order they were made. */
  call<M extends Method>(
    method: M,
    args: Parameters<Methods[M]>,
    { signal, isIdle }: Manner = {},
  ): Promise<ReturnType<Methods[M]>> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const worker = this.#worker;
      if (this.#ended || !worker) throw this.#ended;
      const id = ++this.#lastId;
      try {
        worker.post({ kind: 'call', id, method, args });
      } catch (error) {
        throw asQuernError(error, 'argument', `the arguments of ${method} cannot be sent to a worker`);
      }
      const abort = () => {
        worker.post({ kind: 'abort', id });
        if (!WRITES.includes(method)) this.#pending.get(id)?.reject(signal?.reason);
      };
      const end = () => {
        this.#pending.delete(id);
        signal?.removeEventListener('abort', abort);
        this.updateKeepAlive();
      };
      this.#pending.set(id, {
        resolve(value) {
          end();
          resolve(value as ReturnType<Methods[M]>);
        },
        reject(error) {
          end();
          reject(signal?.aborted ? signal.reason : error);
        },
        isIdle,
      });
      signal?.addEventListener('abort', abort);
      worker.keepAlive(true);
    });
  }

  updateKeepAlive(): void {
    for (const { isIdle } of this.#pending.values()) {
      if (isIdle?.()) continue;
      this.#worker?.keepAlive(true);
      return;
    }
    this.#worker?.keepAlive(false);
  }

  #start(alarm: string): void {
    const worker = this.#spawn();
    const fail = (cause: string) => worker === this.#worker && this.#fail(cause);
    worker.listen((message) => worker === this.#worker && this.#receive(worker, message));
    worker.onFailure(fail);
    this.#worker = worker;
    this.#attend();
    globalThis.document?.addEventListener('visibilitychange', this.#attend);
    this.#alarm = new BroadcastChannel(alarm);
    this.#alarm.onmessage = ({ data }) => fail(data);
    (this.#alarm as { unref?(): void }).unref?.();
  }

  #stop(reason: unknown): void {
    this.#worker?.terminate();
    this.#worker = undefined;
    globalThis.document?.removeEventListener('visibilitychange', this.#attend);
    this.#alarm?.close();
    this.#isOpen = false;
    for (const pending of this.#pending.values()) pending.reject(reason);
  }

  #fail(cause: string): void {
    if (!this.#isOpen) {
      const remedy = "check that the files of the package's dist folder are served, or give their address as assets";
      this.#stop(new QuernError('internal', `Quern's worker did not start (${cause}); ${remedy}`));
      return;
    }
    const aftermath =
      this.#choices.storage === 'memory'
        ? 'the tables that were kept in memory are gone'
        : 'every finished write is kept, and one under way is either kept whole or not at all';
    this.#restart(new QuernError('internal', `Quern's engine stopped (${cause}) and was started again; ${aftermath}`));
  }

  /** Calls under way fail with `reason`. */
  #restart(reason?: unknown): void {
    this.#stop(reason);
    void this.outside.endAll();
    if (this.#ended) return;
    // The new worker tries for its threads afresh.
    this.#info = Object.freeze({ ...this.#info, threads: this.#choices.threads });
    // If this fails, every later call is told why.
    this.open().catch(() => {});
    this.onRestart();
  }

  #receive(worker: Thread<ToWorker, ToPage>, message: ToPage): void {
    switch (message.kind) {
      case 'reply': {
        const pending = this.#pending.get(message.id);
        if (message.error) pending?.reject(receiveError(message.error));
        else pending?.resolve(message.value);
        break;
      }
      case 'callback':
        void this.#answer(worker, message);
        break;
      case 'release':
        this.release(message.callback);
        break;
      case 'change':
        // A listener that throws must not keep the others from hearing.
        for (const table of message.tables)
          for (const listener of this.#listeners) queueMicrotask(() => listener({ table }));
        break;
      case 'grown':
        if (this.#pending.size === 0) this.#restart();
        break;
      case 'alone':
        this.#info = Object.freeze({ ...this.#info, threads: 1 });
    }
  }

  async #answer(worker: Thread<ToWorker, ToPage>, { id, callback, value }: ToPage & { kind: 'callback' }) {
    try {
      const run = this.#callbacks.get(callback);
      if (!run) throw new QuernError('aborted', 'the call is over');
      const answer = await run(value as never);
      if (id !== undefined) worker.post({ kind: 'answer', id, value: answer }, buffersOf(answer));
    } catch (error) {
      if (id !== undefined) worker.post({ kind: 'answer', id, error: sendError(error) });
    }
  }
}
