// What surrounds every write: its turn among all holders of the database, the news of it, and compaction afterwards.

import type { Engine, Operation } from '../generated/single/engine.js';
import type { Held } from '../host/storage.js';
import { drive } from './drive.js';
import type { Order } from './order.js';

/** How long a table is left alone after its compaction has failed, as for want of space. */
const RESPITE_MS = 60_000;

export class Writes {
  readonly #engine: Engine;
  /** Missing where nothing is stored, or nothing may be written. */
  readonly #held?: Held;
  readonly #order: Order;
  readonly #onChange: (tables: string[]) => void;
  /** For each table, when it may next be compacted unasked. */
  readonly #notBefore = new Map<string, number>();

  constructor(engine: Engine, held: Held | undefined, order: Order, onChange: (tables: string[]) => void) {
    this.#engine = engine;
    this.#held = held;
    this.#order = order;
    this.#onChange = onChange;
  }

  /** The caller has this worker's turn to write. */
  async run<T>(signal: AbortSignal, start: (engine: Engine) => Operation): Promise<T> {
    const release = await this.#held?.lockWrites(signal);
    try {
      return await drive<T>(start(this.#engine), signal, true);
    } finally {
      const tables = this.#engine.takeChanges();
      if (tables.length > 0) {
        this.#held?.announce(tables);
        this.#onChange(tables);
      }
      release?.();
      for (const table of this.#engine.takeUntidy()) this.#compactLater(table);
    }
  }

  #compactLater(table: string): void {
    if (performance.now() < (this.#notBefore.get(table) ?? 0)) return;
    this.#notBefore.set(table, Infinity);
    const { signal } = new AbortController();
    this.#order
      .write(null, signal, () => this.run(signal, (engine) => engine.compact(table, true)))
      .then(
        () => this.#notBefore.delete(table),
        () => this.#notBefore.set(table, performance.now() + RESPITE_MS),
      );
  }
}
