// How a result crosses from the worker. crate/wasm/src/pack.rs writes it.

import type { Column, Row } from '../types.js';

/**
 * `heading` has `type:length:name` for each column, with the name's length in UTF-16 units.
 *
 * `shared` holds doubles and parts, each at a multiple of 8 bytes: the rows, rows scanned, bytes read, requests and
 * bytes spilled; then
 * for each column the number of its form and three parts, which are its validity, values and offsets. A part is its
 * length followed by its bytes, or -1 if it is the next buffer of `own`.
 */
export type PackedResult = [heading: string, shared: ArrayBuffer, ...own: ArrayBuffer[]];

const FORMS = ['int32', 'float64', 'int64', 'int128', 'bits', 'bytes'] as const;

export type Bytes = Uint8Array<ArrayBuffer>;

/**
 * The parts are those of a `SentColumn`. Integers, decimals (as counts of their last digit), dates (days) and times
 * (microseconds) come in the narrowest of the four number forms that holds the whole column exactly, and are zero where
 * null. Intervals come as text.
 */
export interface ResultColumn extends Column {
  form: (typeof FORMS)[number];
  values: Bytes;
  offsets: Bytes | undefined;
  validity: Bytes | undefined;
}

interface Heading {
  columns: Column[];
  /** A row of nulls. Copies of it share its shape, and own even a member named __proto__. */
  blank: Row;
}

export interface ResultBatch {
  rows: number;
  rowsScanned: number;
  bytesRead: number;
  requests: number;
  bytesSpilled: number;
  columns: ResultColumn[];
  blank: Row;
}

const KEPT_HEADINGS = 100;

/** A program asks the same few queries again and again. */
const headings = new Map<string, Heading>();

function readHeading(text: string): Heading {
  const columns: Column[] = [];
  for (let start = 0; start < text.length; ) {
    const typeEnd = text.indexOf(':', start);
    const nameStart = text.indexOf(':', typeEnd + 1) + 1;
    const end = nameStart + Number(text.slice(typeEnd + 1, nameStart - 1));
    columns.push({ name: text.slice(nameStart, end), type: text.slice(start, typeEnd) });
    start = end;
  }
  const heading = { columns, blank: Object.fromEntries(columns.map(({ name }) => [name, null])) };
  if (headings.size === KEPT_HEADINGS) headings.clear();
  headings.set(text, heading);
  return heading;
}

export function unpack(packed: PackedResult): ResultBatch {
  const { columns: named, blank } = headings.get(packed[0]) ?? readHeading(packed[0]);
  const numbers = new Float64Array(packed[1]);
  let word = 5;
  let own = 2;

  function part(): Bytes | undefined {
    const length = numbers[word++];
    if (length === 0) return undefined;
    if (length < 0) return new Uint8Array(packed[own++] as ArrayBuffer);
    const start = 8 * word;
    word += Math.ceil(length / 8);
    return new Uint8Array(packed[1], start, length);
  }

  const columns = named.map(({ name, type }) => ({
    name,
    type,
    form: FORMS[numbers[word++]],
    validity: part(),
    values: part() ?? new Uint8Array(0),
    offsets: part(),
  }));
  return {
    rows: numbers[0],
    rowsScanned: numbers[1],
    bytesRead: numbers[2],
    requests: numbers[3],
    bytesSpilled: numbers[4],
    columns,
    blank,
  };
}

interface NumberArray<T> {
  new (buffer: ArrayBuffer, offset: number, length: number): T;
  readonly BYTES_PER_ELEMENT: number;
}

/** The same bytes, read as numbers. */
export function viewAs<T>(type: NumberArray<T>, bytes: Bytes): T {
  return new type(bytes.buffer, bytes.byteOffset, bytes.length / type.BYTES_PER_ELEMENT);
}
