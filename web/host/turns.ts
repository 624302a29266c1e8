// OPFS lets one worker at a time have a file open, so the tabs of a database take turns at having any open. The holder
// keeps its turn until another asks for it.

import { lock } from './locks.js';
import type { Release } from './storage.js';

/** The least length of a turn, so that two busy tabs do more than hand over. */
const TURN_MS = 25;
/** A page that is out of sight may be frozen, and could then not answer, so it ends its turns unasked. */
const HIDDEN_TURN_MS = 1000;

export class Turns {
  readonly #name: string;
  readonly #ask: () => void;
  readonly #closeFiles: () => void;
  #release?: Release;
  #taking?: Promise<void>;
  #count = 0;
  #since = 0;
  /** Openings under way, which a turn waits for. */
  #users = 0;
  #isOver = false;
  #isHidden = false;
  #timer?: ReturnType<typeof setTimeout>;

  constructor(name: string, ask: () => void, closeFiles: () => void) {
    this.#name = name;
    this.#ask = ask;
    this.#closeFiles = closeFiles;
  }

  /** The number of this turn, if it is ours. */
  get current(): number | undefined {
    return this.#release && this.#count;
  }

  /** Runs `work` within one turn, which lasts at least until the task in which it ends. */
  async during<T>(work: () => Promise<T>): Promise<T> {
    this.#users++;
    try {
      if (!this.#release) {
        this.#taking ??= this.#take().finally(() => (this.#taking = undefined));
        await this.#taking;
      }
      return await work();
    } finally {
      if (--this.#users === 0 && this.#isOver) this.#endAfter(0);
    }
  }

  onAsked(): void {
    this.#endAfter(this.#since + TURN_MS - performance.now());
  }

  setHidden(isHidden: boolean): void {
    if (isHidden && !this.#isHidden) this.#endAfter(0);
    this.#isHidden = isHidden;
  }

  async end(): Promise<void> {
    await this.#taking?.catch(() => {});
    await this.#giveUp();
  }

  #giveUp(): Promise<void> | undefined {
    const release = this.#release;
    clearTimeout(this.#timer);
    this.#release = undefined;
    this.#isOver = false;
    this.#closeFiles();
    return release?.();
  }

  #endAfter(ms: number): void {
    if (!this.#release) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#isOver = true;
      if (this.#users === 0) this.#giveUp();
    }, ms);
  }

  async #take(): Promise<void> {
    const granted = lock(this.#name);
    // A tab that is ahead in the queue must hear it too, once it has the turn.
    const asking = setInterval(this.#ask, TURN_MS);
    this.#ask();
    this.#release = await granted.finally(() => clearInterval(asking));
    this.#count++;
    this.#since = performance.now();
    if (this.#isHidden) this.#endAfter(HIDDEN_TURN_MS);
  }
}
