// Trino, by its client protocol: a statement is posted, and its rows are paged by following `nextUri`.

import type { Connector, ConnectorColumn, ConnectorParam, ConnectorSession, RequestOptions } from '../types.js';
import { qualified } from './names.js';

export interface TrinoOptions extends RequestOptions {
  url: string | URL;
  user: string;
  catalog?: string;
  schema?: string;
}

interface Page {
  nextUri?: string;
  columns?: { name: string; type: string }[];
  data?: unknown[][];
  error?: { message: string; errorName: string };
}

const RETRIED = [429, 502, 503, 504];
const PATIENCE_MS = 120_000;

/** Types that compare as Quern's do. Any other comes as Trino spells it. */
const TYPES: [RegExp, string][] = [
  [/^(tiny|small|big)int$|^integer$/, 'integer'],
  [/^(real|double)$/, 'double'],
  [/^varchar/, 'text'],
  [/^varbinary$/, 'binary'],
  [/^time\([0-6]\)$/, 'time'],
  [/^timestamp\([0-6]\)$/, 'timestamp'],
];

function columnOf({ name, type }: { name: string; type: string }): ConnectorColumn {
  const known = /^(boolean|date|decimal.*)$/.test(type) ? type : TYPES.find(([pattern]) => pattern.test(type))?.[1];
  return {
    name,
    type: known ?? (/^(array|map|row)\(/.test(type) ? undefined : 'text'),
    filterable: known !== undefined,
  };
}

const CONVERSIONS: Record<string, (value: string) => unknown> = {
  integer: (value) => (typeof value === 'string' ? BigInt(value) : value),
  double: Number,
  binary: (value) => Uint8Array.from(atob(value), (byte) => byte.charCodeAt(0)),
};

/** An integer that a double could not hold is read as a string. */
const parse = (text: string): Page =>
  JSON.parse(
    text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?[\d.]+(?:[eE][-+]?\d+)?/g, (found) =>
      /^-?\d{16,}$/.test(found) ? `"${found}"` : found,
    ),
  );

const stringLiteral = (text: string) => `'${text.replaceAll("'", "''")}'`;

/** The protocol has no other way to pass a value. */
function literal({ value, type }: ConnectorParam): string {
  if (value instanceof Uint8Array)
    return `from_base64('${btoa(Array.from(value, (byte) => String.fromCharCode(byte)).join(''))}')`;
  if (value === null || type === 'boolean' || type === 'integer') return String(value);
  const text = stringLiteral(type === 'timestamp' ? String(value).replace('T', ' ') : String(value));
  return type === 'text' ? text : `${type.replace(/\(.*/, '')} ${text}`;
}

const pause = (ms: number, signal: AbortSignal) =>
  new Promise<void>((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener('abort', end);
      resolve();
    };
    const timer = setTimeout(end, ms);
    signal.addEventListener('abort', end);
  });

export function trino({ url, user, catalog, schema, headers: given, credentials }: TrinoOptions): Connector {
  const start = new URL('v1/statement', String(url).replace(/\/?$/, '/'));
  const own = { User: user, Catalog: catalog, Schema: schema, Source: 'quern', 'Time-Zone': 'UTC' };

  async function send(address: string | URL, init: RequestInit): Promise<Response> {
    if (new URL(address).origin !== start.origin)
      throw new Error(`Trino pointed to another origin, ${new URL(address).origin}`);
    const headers = new Headers(typeof given === 'function' ? await given() : given);
    for (const [name, value] of Object.entries(own)) if (value) headers.set(`X-Trino-${name}`, value);
    headers.set('X-Trino-Client-Capabilities', 'PARAMETRIC_DATETIME');
    return fetch(address, { ...init, headers, credentials, redirect: 'error' });
  }

  async function page(address: string | URL, init: RequestInit, signal: AbortSignal): Promise<Page> {
    for (const deadline = Date.now() + PATIENCE_MS; ; signal.throwIfAborted()) {
      const response = await send(address, init);
      const text = await response.text();
      if (response.status === 200 && text) return parse(text);
      const wait = 1000 * Number(response.headers.get('retry-after')) || 50 + 50 * Math.random();
      if (!(RETRIED.includes(response.status) || response.status === 200) || Date.now() + wait > deadline)
        throw new Error(`Trino answered ${response.status} ${text.slice(0, 200)}`);
      await pause(wait, signal);
    }
  }

  const session: ConnectorSession = {
    async *query(sql, params, signal) {
      const body = params.length > 0 ? `execute immediate ${stringLiteral(sql)} using ${params.map(literal)}` : sql;
      // The first request is left to finish, since only its answer tells what to cancel.
      let current = await page(start, { method: 'POST', body }, signal);
      try {
        for (let isFirst = true; ; current = await page(current.nextUri, { signal }, signal)) {
          if (current.error) throw new Error(`${current.error.errorName}: ${current.error.message}`);
          if (current.columns && (isFirst || current.data)) {
            const [columns, rows] = [current.columns.map(columnOf), current.data ?? []];
            for (const [at, { type = '' }] of columns.entries())
              for (const row of type in CONVERSIONS ? rows : [])
                if (row[at] !== null) row[at] = CONVERSIONS[type](row[at] as string);
            isFirst = false;
            yield { columns, rows };
          }
          if (!current.nextUri) return;
        }
      } finally {
        if (current.nextUri) await send(current.nextUri, { method: 'DELETE' }).catch(() => {});
      }
    },
    async columns(table, signal) {
      let found: readonly ConnectorColumn[] = [];
      for await (const { columns } of session.query(`select * from ${qualified(table)} limit 0`, [], signal))
        found = columns;
      return found;
    },
    close() {},
  };
  return { open: () => session };
}
