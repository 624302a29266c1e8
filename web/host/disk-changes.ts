// How processes that share a folder tell each other of changes: a small file that holds the last few.

import { randomUUID } from 'node:crypto';
import { type FSWatcher, readFileSync, watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export const CHANGES_FILE = 'quern-changes';
const KEPT = 64;

type Change = [number: number, holder: string, tables: string[]];

export class Changes {
  readonly #folder: string;
  readonly #onChange: (tables: string[]) => void;
  readonly #holder = randomUUID().slice(0, 8);
  #watcher?: FSWatcher;
  #seen = 0;

  constructor(folder: string, onChange: (tables: string[]) => void) {
    this.#folder = folder;
    this.#onChange = onChange;
  }

  announce(tables: string[]): void {
    const changes = this.#read().slice(1 - KEPT);
    // The clock keeps the numbers rising even if the file was lost.
    changes.push([Math.max(Date.now(), (changes.at(-1)?.[0] ?? 0) + 1), this.#holder, tables]);
    try {
      writeFileSync(join(this.#folder, CHANGES_FILE), JSON.stringify(changes));
    } catch {
      // The write stands, whether or not others hear of it.
    }
  }

  listen(isListening: boolean): void {
    if (isListening === (this.#watcher !== undefined)) return;
    this.#watcher?.close();
    this.#watcher = undefined;
    if (!isListening) return;
    this.#watcher = watch(this.#folder, { persistent: false }, (_, file) => file === CHANGES_FILE && this.#report());
    this.#watcher.on('error', () => this.listen(false));
    this.#seen = this.#read().at(-1)?.[0] ?? 0;
  }

  #report(): void {
    for (const [number, holder, tables] of this.#read()) {
      if (number > this.#seen && holder !== this.#holder) this.#onChange(tables);
      this.#seen = Math.max(this.#seen, number);
    }
  }

  /** A file that is being written reads as empty, and the end of the write is reported in turn. */
  #read(): Change[] {
    try {
      return JSON.parse(readFileSync(join(this.#folder, CHANGES_FILE), 'utf8'));
    } catch {
      return [];
    }
  }
}
