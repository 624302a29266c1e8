// JavaScript values to columns. A column takes the one type that holds all its values exactly.

import { QuernError } from '../errors.js';
import { checkText, isPlainObject, show } from '../options.js';
import type { Query } from '../protocol.js';
import { writeAny } from './any.js';
import { ByteWriter } from './bytes.js';
import { BINARY, BOOLEAN, DOUBLE, HUGE, kindOf, LARGE, microsOf, NULL, SMALL, TEXT, TIMESTAMP } from './kinds.js';
import { type SentColumn, setBit } from './wire.js';

/** Each type with the kinds that it holds, the plainest first. */
const TYPES: [type: string, kinds: number][] = [
  ['null', NULL],
  ['boolean', BOOLEAN],
  ['integer', SMALL | LARGE],
  ['double', SMALL | DOUBLE],
  ['decimal(38,0)', SMALL | LARGE | HUGE],
  ['text', TEXT],
  ['binary', BINARY],
  ['timestamp', TIMESTAMP],
];

/** Sets a row that is not null, and in the end gives the buffers. Rows come in order, with gaps for nulls. */
interface Builder {
  set(row: number, value: never): void;
  finish(): Pick<SentColumn, 'values' | 'offsets'>;
}

function fixedWidth(buffer: ArrayBuffer, set: Builder['set']): Builder {
  return { set, finish: () => ({ values: buffer }) };
}

function variableWidth<T>(rows: number, write: (out: ByteWriter, value: T) => void): Builder {
  const out = new ByteWriter();
  const offsets = new Uint32Array(rows + 1);
  return {
    set(row, value: T) {
      write(out, value);
      offsets[row + 1] = out.length;
    },
    finish() {
      for (let row = 1; row <= rows; row++) offsets[row] ||= offsets[row - 1];
      return { values: out.finish(), offsets: offsets.buffer };
    },
  };
}

function builder(type: string, rows: number): Builder {
  switch (type) {
    case 'null':
    case 'boolean': {
      const bits = new Uint8Array(Math.ceil(rows / 8));
      return fixedWidth(bits.buffer, (row, value: boolean) => value && setBit(bits, row));
    }
    case 'integer': {
      const numbers = new BigInt64Array(rows);
      const halves = new Int32Array(numbers.buffer);
      return fixedWidth(numbers.buffer, (row, value: number | bigint) => {
        if (typeof value === 'bigint') {
          numbers[row] = value;
        } else {
          halves[2 * row] = value;
          halves[2 * row + 1] = Math.floor(value / 2 ** 32);
        }
      });
    }
    case 'double': {
      const numbers = new Float64Array(rows);
      return fixedWidth(numbers.buffer, (row, value: number | bigint) => {
        numbers[row] = Number(value);
      });
    }
    case 'decimal(38,0)': {
      const halves = new BigInt64Array(2 * rows);
      return fixedWidth(halves.buffer, (row, value: number | bigint) => {
        halves.set([BigInt(value), BigInt(value) >> 64n], 2 * row);
      });
    }
    case 'timestamp': {
      const micros = new BigInt64Array(rows);
      return fixedWidth(micros.buffer, (row, value: Date) => {
        micros[row] = microsOf(value);
      });
    }
    case 'text':
      return variableWidth(rows, (out, value: string) => out.text(value));
    case 'binary':
      return variableWidth(rows, (out, value: Uint8Array) => out.bytes(value));
    default:
      return variableWidth(rows, writeAny);
  }
}

/** A typed array says what its column is, even if it is empty or its doubles happen to be whole. */
function declaredKind(values: ArrayLike<unknown>): number {
  if (values instanceof Float64Array || values instanceof Float32Array) return DOUBLE;
  return ArrayBuffer.isView(values) ? SMALL : NULL;
}

/** `place` names a row's value in errors. */
export function encodeColumn(
  name: string,
  values: ArrayLike<unknown>,
  rows: number,
  place: (row: number) => string,
): SentColumn {
  checkText("a column's name", name);
  let row = 0;
  try {
    let kinds = declaredKind(values);
    for (row = 0; row < rows; row++) kinds |= kindOf(values[row]);
    const type = TYPES.find(([, held]) => (kinds & ~held) === 0)?.[0] ?? 'any';
    const column = builder(type, rows);
    const validity = new Uint8Array(Math.ceil(rows / 8));
    let present = 0;
    for (row = 0; row < rows; row++) {
      const value = values[row];
      if (value === null || value === undefined) continue;
      column.set(row, value as never);
      setBit(validity, row);
      present++;
    }
    return { name, type, ...column.finish(), validity: present < rows ? validity.buffer : undefined };
  } catch (error) {
    throw blame(error, place(row));
  }
}

/** Says which value an error is about. */
export function blame(error: unknown, what: string): unknown {
  return error instanceof QuernError ? new QuernError(error.code, `${what} cannot be used: ${error.message}`) : error;
}

/** Values that each keep their own type, in one buffer: for each its length, then its bytes as an `any`. */
export function encodeValues(values: readonly unknown[], place: (index: number) => string): ArrayBuffer {
  const out = new ByteWriter();
  let index = 0;
  try {
    for (; index < values.length; index++) out.sized(() => writeAny(out, values[index]));
  } catch (error) {
    throw blame(error, place(index));
  }
  return out.finish();
}

export function encodeParams(params: unknown): Pick<Query, 'params' | 'names'> | undefined {
  if (params === undefined || params === null) return undefined;
  if (!Array.isArray(params) && !isPlainObject(params)) {
    throw new QuernError('argument', `parameters are an array for ? or an object for $name, not ${show(params)}`);
  }
  const values = Array.isArray(params) ? params : Object.values(params);
  if (values.length === 0) return undefined;
  const names =
    values === params ? undefined : Object.keys(params).map((name) => checkText("a parameter's name", name));
  const place = (index: number) => `parameter $${names?.[index] ?? index + 1}`;
  for (let index = 0; index < values.length; index++) {
    const value = values[index];
    if (value === undefined) throw new QuernError('argument', `${place(index)} is undefined; pass null for a null`);
    if (value instanceof AbortSignal) {
      throw new QuernError('argument', 'options come after the parameters, as in db.sql(text, [], { signal })');
    }
  }
  const encoded = encodeValues(values, place);
  return names ? { params: encoded, names } : { params: encoded };
}
