// The keys of `find` and `findMany`, on their way to the worker.

import { QuernError } from '../errors.js';
import { show } from '../options.js';
import { blame, encodeColumn, encodeValues } from './encode.js';
import { kindOf } from './kinds.js';
import type { SentBatch } from './wire.js';

function partsOf(key: unknown): readonly unknown[] {
  const parts = Array.isArray(key) ? key : [key];
  if (parts.length === 0) throw new QuernError('argument', 'it is an empty array');
  if (parts.includes(undefined)) throw new QuernError('argument', 'it is, or holds, undefined');
  return parts;
}

export function encodeKey(key: unknown): ArrayBuffer {
  let parts: readonly unknown[];
  try {
    parts = partsOf(key);
  } catch (error) {
    throw blame(error, 'the key');
  }
  return encodeValues(parts, () => 'the key');
}

/** One batch for each mixture of lengths and kinds, so that no value is converted to suit its neighbours. */
export function encodeKeys(keys: unknown): SentBatch[] {
  const batch = (columns: ArrayLike<unknown>[]): SentBatch => ({
    rows: columns[0].length,
    columns: columns.map((values) => encodeColumn('', values, values.length, (row) => `the key ${show(values[row])}`)),
  });
  if (ArrayBuffer.isView(keys) && 'length' in keys) return [batch([keys as Int32Array])];
  if (!Array.isArray(keys)) {
    throw new QuernError('argument', `the keys must be an array or a typed array, not ${show(keys)}`);
  }
  const groups = new Map<number | string, unknown[][]>();
  let number = 0;
  try {
    for (const key of keys) {
      number++;
      const parts = partsOf(key);
      const kinds = parts.length === 1 ? kindOf(parts[0]) : parts.map(kindOf).join();
      let columns = groups.get(kinds);
      if (!columns) {
        columns = parts.map(() => []);
        groups.set(kinds, columns);
      }
      for (let column = 0; column < parts.length; column++) columns[column].push(parts[column]);
    }
  } catch (error) {
    throw blame(error, `key ${number}`);
  }
  return Array.from(groups.values(), batch);
}
