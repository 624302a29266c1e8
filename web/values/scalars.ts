// The forms that integers, decimals, dates and times take in JavaScript. No time zone is ever consulted.

import { QuernError } from '../errors.js';
import type { Forms } from '../types.js';

/** A `number` here is always a safe integer. */
export type Integer = number | bigint;

const MS_PER_DAY = 86_400_000;
const MICROS_PER_DAY = 1000 * MS_PER_DAY;
/** The calendar repeats every 400 years, which lets `Date` name days far outside its own range. */
const DAYS_PER_CYCLE = 146_097;

/** A double gives back every decimal of up to 15 digits. */
export const DECIMAL_BOUND = 1e15;

export function exactNumber(value: Integer): number {
  if (Number.isSafeInteger(Number(value))) return Number(value);
  throw new QuernError(
    'conversion',
    `a number cannot hold ${value} exactly; use integers: 'bigint', or cast to double`,
  );
}

export function decimalText(count: Integer, scale: number): string {
  if (scale === 0) return String(count);
  const digits = String(count < 0 ? -count : count).padStart(scale + 1, '0');
  return `${count < 0 ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

/** The powers of ten that a double holds exactly. */
const POWERS = Array.from({ length: 23 }, (_, exponent) => Number(`1e${exponent}`));

/** The nearest double. */
export function decimalNumber(count: Integer, scale: number): number {
  return typeof count === 'number' && scale < POWERS.length ? count / POWERS[scale] : Number(`${count}e-${scale}`);
}

const PAIRS = Array.from({ length: 100 }, (_, number) => String(number).padStart(2, '0'));

/** Columns repeat their days, and making the text is most of the cost of a date. */
const dayTexts = new Map<number, string>();

function dateText(days: number): string {
  let text = dayTexts.get(days);
  if (text === undefined) {
    const cycles = Math.floor(days / DAYS_PER_CYCLE);
    const date = new Date((days - cycles * DAYS_PER_CYCLE) * MS_PER_DAY);
    const year = date.getUTCFullYear() + 400 * cycles;
    const sign = year < 0 ? '-' : year > 9999 ? '+' : '';
    const digits = String(Math.abs(year)).padStart(sign ? 6 : 4, '0');
    text = `${sign}${digits}-${PAIRS[date.getUTCMonth() + 1]}-${PAIRS[date.getUTCDate()]}`;
    if (dayTexts.size === 50_000) dayTexts.clear();
    dayTexts.set(days, text);
  }
  return text;
}

function timeText(micros: number): string {
  const seconds = Math.floor(micros / 1e6);
  const fraction = micros % 1e6;
  const text = `${PAIRS[(seconds / 3600) | 0]}:${PAIRS[((seconds / 60) | 0) % 60]}:${PAIRS[seconds % 60]}`;
  return fraction === 0 ? text : `${text}.${String(fraction).padStart(6, '0').replace(/0+$/, '')}`;
}

/** Divides, rounding down, and hands on the quotient and the remainder. */
function divide<T>(value: Integer, by: number, use: (quotient: number, remainder: number) => T): T {
  const isBig = typeof value === 'bigint';
  const remainder = isBig ? Number(value % BigInt(by)) : value % by;
  const quotient = isBig ? Number(value / BigInt(by)) : (value - remainder) / by;
  return remainder < 0 ? use(quotient - 1, remainder + by) : use(quotient, remainder);
}

const joinTimestamp = (days: number, micros: number) => `${dateText(days)}T${timeText(micros)}`;

function toDate(ms: number): Date {
  const date = new Date(ms);
  if (!Number.isNaN(date.getTime())) return date;
  throw new QuernError('conversion', "a value lies outside the range of Date; use dates: 'string'");
}

export type Temporal = 'date' | 'time' | 'timestamp';

/** Converts days, or microseconds. A time of day is no instant, so it stays text where dates become `Date`. */
export function temporalForm(type: Temporal, form: Forms['dates']): (value: Integer) => string | number | Date {
  if (type === 'date') {
    if (form === 'epoch') return (days) => Number(days) * MS_PER_DAY;
    return form === 'Date' ? (days) => toDate(Number(days) * MS_PER_DAY) : (days) => dateText(Number(days));
  }
  if (form === 'epoch') return (micros) => divide(micros, 1000, (ms, rest) => ms + rest / 1000);
  if (type === 'time') return (micros) => timeText(Number(micros));
  if (form === 'Date') return (micros) => divide(micros, 1000, toDate);
  return (micros) => divide(micros, MICROS_PER_DAY, joinTimestamp);
}
