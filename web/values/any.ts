// Values of the type `any`, in the tagged bytes that crate/formats/src/any.rs defines.

import { QuernError } from '../errors.js';
import type { Forms, Value } from '../types.js';
import { type ByteWriter, decoder, joinInt128 } from './bytes.js';
import * as kinds from './kinds.js';
import { DECIMAL_BOUND, decimalNumber, decimalText, exactNumber, temporalForm } from './scalars.js';

const MAX_DEPTH = 128;

const Tag = {
  null: 0,
  boolean: 1,
  integer: 2,
  double: 3,
  decimal: 4,
  text: 5,
  binary: 6,
  date: 7,
  time: 8,
  timestamp: 9,
  list: 10,
  object: 11,
} as const;

export function writeAny(out: ByteWriter, value: unknown, depth = 0): void {
  switch (kinds.kindOf(value)) {
    case kinds.NULL:
      out.uint8(Tag.null);
      break;
    case kinds.BOOLEAN:
      out.uint8(Tag.boolean);
      out.uint8(Number(value));
      break;
    case kinds.SMALL:
    case kinds.LARGE:
      out.uint8(Tag.integer);
      out.int64(BigInt(value as number | bigint));
      break;
    case kinds.HUGE:
      out.uint8(Tag.decimal);
      out.uint8(0);
      out.int128(value as bigint);
      break;
    case kinds.DOUBLE:
      out.uint8(Tag.double);
      out.float64(value as number);
      break;
    case kinds.TEXT:
      out.uint8(Tag.text);
      out.sized(() => out.text(value as string));
      break;
    case kinds.BINARY:
      out.uint8(Tag.binary);
      out.sized(() => out.bytes(value as Uint8Array));
      break;
    case kinds.TIMESTAMP:
      out.uint8(Tag.timestamp);
      out.int64(kinds.microsOf(value as Date));
      break;
    default:
      writeNested(out, value as object, depth);
  }
}

function writeNested(out: ByteWriter, value: object, depth: number): void {
  if (depth === MAX_DEPTH) throw new QuernError('limit', `it nests over ${MAX_DEPTH} levels deep, or holds itself`);
  if (Array.isArray(value)) {
    out.uint8(Tag.list);
    out.uint32(value.length);
    for (const item of value) writeAny(out, item, depth + 1);
    return;
  }
  const members = Object.entries(value);
  out.uint8(Tag.object);
  out.uint32(members.length);
  for (const [name, member] of members) {
    out.sized(() => out.text(name));
    writeAny(out, member, depth + 1);
  }
}

/** Returns a function that reads the value at an offset. Each number takes its own form, there being no column. */
export function anyReader(bytes: Uint8Array, forms: Forms): (offset: number) => Value {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let position = 0;
  const take = (count: number) => {
    position += count;
    return position - count;
  };
  const count = () => view.getUint32(take(4), true);
  const int64 = () => view.getBigInt64(take(8), true);
  const sized = () => {
    const length = count();
    return bytes.subarray(take(length), position);
  };

  function read(): Value {
    switch (view.getUint8(take(1))) {
      case Tag.null:
        return null;
      case Tag.boolean:
        return view.getUint8(take(1)) !== 0;
      case Tag.integer: {
        const value = int64();
        const form = forms.integers ?? (Number.isSafeInteger(Number(value)) ? 'number' : 'bigint');
        return form === 'number' ? exactNumber(value) : value;
      }
      case Tag.double:
        return view.getFloat64(take(8), true);
      case Tag.decimal: {
        const scale = view.getUint8(take(1));
        const value = joinInt128(int64(), int64());
        const form = forms.decimals ?? (Math.abs(Number(value)) < DECIMAL_BOUND ? 'number' : 'string');
        return form === 'number' ? decimalNumber(value, scale) : decimalText(value, scale);
      }
      case Tag.text:
        return decoder.decode(sized());
      case Tag.binary:
        return sized().slice();
      case Tag.date:
        return temporalForm('date', forms.dates)(int64());
      case Tag.time:
        return temporalForm('time', forms.dates)(int64());
      case Tag.timestamp:
        return temporalForm('timestamp', forms.dates)(int64());
      case Tag.list:
        return Array.from({ length: count() }, read);
      case Tag.object:
        return Object.fromEntries(Array.from({ length: count() }, () => [decoder.decode(sized()), read()]));
      default:
        throw new QuernError('corrupt', 'a value of type any is malformed');
    }
  }

  return (offset) => {
    position = offset;
    return read();
  };
}

/** JSON that keeps every digit of a large integer, and spells as strings what JSON has no form for. */
export function toJson(value: Value): string {
  if (typeof value === 'bigint') return String(value);
  if (typeof value === 'number' && !Number.isFinite(value)) return `"${value}"`;
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (value instanceof Uint8Array || Array.isArray(value)) return `[${Array.from(value, toJson).join(',')}]`;
  return `{${Object.entries(value).map(([name, member]) => `${JSON.stringify(name)}:${toJson(member)}`)}}`;
}
