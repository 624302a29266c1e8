import { receiveError } from '../errors.js';
import type { Callback, Port, ToPage, ToWorker } from '../protocol.js';
import { buffersOf } from '../values/wire.js';
import { abortable } from './signals.js';

/** The worker's way to call the functions that the page has lent it. */
export class Page {
  readonly #port: Port<ToPage, unknown>;
  readonly #waiting = new Map<number, (answer: ToWorker & { kind: 'answer' }) => void>();
  #lastId = 0;

  constructor(port: Port<ToPage, unknown>) {
    this.#port = port;
  }

  post(message: ToPage): void {
    this.#port.post(message, 'value' in message ? buffersOf(message.value) : []);
  }

  tell(callback: Callback, value: unknown): void {
    this.post({ kind: 'callback', callback, value });
  }

  async ask<T>(callback: Callback, value: unknown, signal: AbortSignal): Promise<T> {
    signal.throwIfAborted();
    const id = ++this.#lastId;
    const answered = new Promise<ToWorker & { kind: 'answer' }>((resolve) => this.#waiting.set(id, resolve));
    try {
      this.post({ kind: 'callback', callback, value, id });
      const answer = await abortable(answered, signal);
      if (answer.error) throw receiveError(answer.error);
      return answer.value as T;
    } finally {
      this.#waiting.delete(id);
    }
  }

  receive(answer: ToWorker & { kind: 'answer' }): void {
    this.#waiting.get(answer.id)?.(answer);
  }
}
