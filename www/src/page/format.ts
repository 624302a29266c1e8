import type { Value } from 'quern';

const SHOWN_CHARACTERS = 1000;

const counts = new Intl.NumberFormat('en');

export const formatCount = (count: number): string => counts.format(count);

export const counted = (count: number, noun: string): string =>
  `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;

export function formatDuration(ms: number): string {
  return ms >= 1000 ? `${(ms / 1000).toFixed(2)} s` : `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
}

export function formatBytes(bytes: number): string {
  if (bytes >= 1e9) return `${(bytes / 1e9).toFixed(1)} GB`;
  return bytes >= 1e6 ? `${(bytes / 1e6).toFixed(1)} MB` : `${Math.ceil(bytes / 1e3)} kB`;
}

function spell(value: Value, isMember: boolean): string {
  if (typeof value === 'string') return isMember ? JSON.stringify(value) : value;
  if (value === null || typeof value !== 'object') return String(value);
  if (value instanceof Uint8Array) {
    return Array.from(value.subarray(0, SHOWN_CHARACTERS), (byte) => byte.toString(16).padStart(2, '0')).join('');
  }
  if (Array.isArray(value)) {
    const members = value.slice(0, SHOWN_CHARACTERS).map((member) => spell(member, true));
    return `[${members.join(', ')}]`;
  }
  const members = Object.entries(value).map(([name, member]) => `${name}: ${spell(member, true)}`);
  return `{${members.join(', ')}}`;
}

/** A value as text, cut short if it is long. */
export function formatValue(value: Value): string {
  const whole = spell(value, false);
  return whole.length > SHOWN_CHARACTERS ? `${whole.slice(0, SHOWN_CHARACTERS)}…` : whole;
}

export const isNumeric = (type: string): boolean => /^(integer|double|decimal)/.test(type);

export const isTemporal = (type: string): boolean => type === 'date' || type === 'timestamp';

/** A table's or column's name as SQL, whatever it holds. */
export const quoteName = (name: string): string => `"${name.replaceAll('"', '""')}"`;
