// The order of calls: writes run one at a time, and a read waits for the earlier writes that it could see.

import { abortable } from './signals.js';

interface Write {
  /** Missing for a write that concerns every table, and null for one that changes no answer. */
  table?: string | null;
  /** Resolves when this write and all before it are over. */
  done: Promise<unknown>;
}

const WORD = /[a-z0-9_]/;

/**
 * Whether SQL may read a table. Views aside, a query can reach a table only by spelling its name.
 * It lets other tables be read during a long import, also by the iterable that feeds the import.
 */
export function mentions(sql: string, table: string): boolean {
  const [text, name] = [sql.toLowerCase(), table.toLowerCase()];
  // Quotes are doubled in SQL, and beyond ASCII a letter's lower case can depend on its neighbours.
  if (!/^[\w -]+$/.test(name)) return true;
  for (let at = text.indexOf(name); at >= 0; at = text.indexOf(name, at + 1)) {
    if (!WORD.test(text[at - 1] ?? '') && !WORD.test(text[at + name.length] ?? '')) return true;
  }
  return false;
}

export class Order {
  readonly #writes: Write[] = [];

  get isIdle(): boolean {
    return this.#writes.length === 0;
  }

  write<T>(table: Write['table'], signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const previous = this.#writes.at(-1);
    const outcome = after(previous, signal, work);
    const write = { table, done: Promise.allSettled([previous?.done, outcome]).then(() => void this.#writes.shift()) };
    this.#writes.push(write);
    return outcome;
  }

  read<T>(mayRead: (table: string) => boolean, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    // A write that concerns every table may make a view, through which any can then be read.
    const readsAny = this.#writes.some(({ table }) => table === undefined);
    const last = this.#writes.findLast(
      ({ table }) => table === undefined || (table !== null && (readsAny || mayRead(table))),
    );
    return after(last, signal, work);
  }
}

/** With nothing to wait for, the work begins before this returns. */
async function after<T>(write: Write | undefined, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  if (write) await abortable(write.done, signal);
  return work();
}
