// The kinds of JavaScript value that Quern stores, as bits, so that a column's kinds can be gathered with `|`.

import { QuernError } from '../errors.js';
import { isPlainObject, show } from '../options.js';

export const NULL = 0;
export const BOOLEAN = 1;
/** An integer that a double also holds. */
export const SMALL = 2;
/** An integer of 64 bits that a double does not hold. */
export const LARGE = 4;
/** An integer of up to 38 digits. */
export const HUGE = 8;
export const DOUBLE = 16;
export const TEXT = 32;
export const BINARY = 64;
export const TIMESTAMP = 128;
export const NESTED = 256;

const HUGE_BOUND = 10n ** 38n;

export function kindOf(value: unknown): number {
  switch (typeof value) {
    case 'string':
      return TEXT;
    case 'number':
      return Number.isSafeInteger(value) && !Object.is(value, -0) ? SMALL : DOUBLE;
    case 'boolean':
      return BOOLEAN;
    case 'undefined':
      return NULL;
    case 'bigint':
      if (Number.isSafeInteger(Number(value))) return SMALL;
      if (BigInt.asIntN(64, value) === value) return LARGE;
      if (-HUGE_BOUND < value && value < HUGE_BOUND) return HUGE;
      throw new QuernError('overflow', 'it is an integer of over 38 digits; pass it as a string');
  }
  if (value === null) return NULL;
  if (value instanceof Uint8Array) return BINARY;
  if (value instanceof Date) {
    if (Number.isNaN(value.getTime())) throw new QuernError('conversion', 'it is an invalid Date');
    return TIMESTAMP;
  }
  if (Array.isArray(value) || isPlainObject(value)) return NESTED;
  throw new QuernError('conversion', `it is ${show(value)}; convert it to a plain value`);
}

export function microsOf(date: Date): bigint {
  return BigInt(date.getTime()) * 1000n;
}
