// Rows as aligned text, for people.

import type { Column, Value } from '../node.js';

/** A table is for looking at; the other formats give all rows, whole. */
export const MOST_ROWS = 1000;
const MOST_CHARACTERS = 60;

const SEGMENTS = new Intl.Segmenter();
const WIDE =
  /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}\p{Emoji_Presentation}\uff01-\uff60]/u;

/** A terminal would obey control characters, so they are spelled out. */
export function printable(text: string): string {
  const spelled = (sign: string) => ({ '\n': '\\n', '\t': '\\t', '\r': '\\r' })[sign];
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}]/gu,
    (sign) => spelled(sign) ?? `\\u${sign.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export function toJson(value: unknown): string {
  return JSON.stringify(value, (_, own) => {
    if (own instanceof Uint8Array) return Buffer.from(own).toString('hex');
    return typeof own === 'bigint' || (typeof own === 'number' && !Number.isFinite(own)) ? String(own) : own;
  });
}

function cell(value: Value): { text: string; width: number } {
  const whole = value === null ? 'NULL' : typeof value === 'object' ? toJson(value) : String(value);
  const signs = Array.from(SEGMENTS.segment(printable(whole.slice(0, 16 * MOST_CHARACTERS))), ({ segment }) => segment);
  if (signs.length > MOST_CHARACTERS) signs.splice(MOST_CHARACTERS - 1, signs.length, '…');
  return { text: signs.join(''), width: signs.reduce((width, sign) => width + (WIDE.test(sign) ? 2 : 1), 0) };
}

export function formatTable(columns: readonly Column[], rows: readonly Record<string, Value>[]): string {
  const lines = [
    columns.map(({ name }) => cell(name)),
    ...rows.map((row) => columns.map(({ name }) => cell(row[name]))),
  ];
  const widths = columns.map((_, at) => lines.reduce((most, line) => Math.max(most, line[at].width), 0));
  const aligned = lines.map((line) =>
    line.map(({ text, width }, at) => {
      const padding = ' '.repeat(widths[at] - width);
      return /^(integer|double|decimal)/.test(columns[at].type) ? padding + text : text + padding;
    }),
  );
  aligned.splice(
    1,
    0,
    widths.map((width) => '-'.repeat(width)),
  );
  return aligned.map((line) => `${line.join('  ').trimEnd()}\n`).join('');
}
