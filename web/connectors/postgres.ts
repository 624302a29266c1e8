// PostgreSQL, through `pg` or PGlite. Values come as the server's own text, so that no digit or microsecond is lost.

import type { Connector, ConnectorBatch, ConnectorColumn, ConnectorParam, ConnectorSession } from '../types.js';
import { qualified } from './names.js';

type Cell = string | null;

interface Answer {
  fields: { name: string; dataTypeID: number }[];
  rows: unknown[];
}

export interface PgClient {
  query(config: never): Promise<unknown>;
  on(event: 'error', listener: () => void): unknown;
  off(event: 'error', listener: () => void): unknown;
  release(destroy?: boolean): void;
}

export interface PgPool {
  connect(): Promise<PgClient>;
  query(text: string, values: unknown[]): Promise<unknown>;
}

export interface Pglite {
  parsers: object;
  query(sql: string, params: unknown[], options: never): Promise<unknown>;
}

const [BOOLEAN, BYTES, NUMERIC] = [16, 17, 1700];
/** By the type's number. Any other type is read as text. */
const TYPES: Record<number, string> = {
  [BOOLEAN]: 'boolean',
  [BYTES]: 'binary',
  20: 'integer',
  21: 'integer',
  23: 'integer',
  25: 'text',
  700: 'double',
  701: 'double',
  1043: 'text',
  1082: 'date',
  1083: 'time',
  1114: 'timestamp',
  1184: 'timestamp',
};
/** For a numeric column that declares no scale. */
const ANY_NUMERIC = 'decimal(38,10)';

const COLUMNS = `select attname, atttypid, atttypmod from pg_attribute
  where attrelid = to_regclass(?) and attnum > 0 and not attisdropped order by attnum`;

/** A `?`, or what may hold one that is no mark: a string, a name, a comment or a dollar-quoted body. */
const MARKS =
  /\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|--[^\n]*|\/\*.*?\*\/|(?<![\w$])(\$(?:[a-zA-Z_]\w*)?\$).*?\1|\?/gs;

const hex = (bytes: Uint8Array) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('');

function spelled({ value, type }: ConnectorParam): Cell {
  if (value instanceof Uint8Array) return `\\x${hex(value)}`;
  // A column without a zone ignores the offset.
  return value === null ? null : type === 'timestamp' ? `${value}+00` : String(value);
}

/** A number is given its type, or the server would refuse one that the column beside it could not hold. */
function castOf({ value, type }: ConnectorParam): string {
  if (type === 'integer') return Math.abs(Number(value)) < 2 ** 31 ? '::int4' : '::int8';
  return type === 'double' ? '::float8' : type.startsWith('decimal') ? '::numeric' : '';
}

function numberMarks(sql: string, params: readonly ConnectorParam[]): string {
  let count = 0;
  const numbered = (found: string) =>
    found === '?' && count < params.length ? `$${++count}${castOf(params[count - 1])}` : found;
  return sql.replace(MARKS, numbered);
}

function batchOf({ fields, rows }: Answer): ConnectorBatch {
  const cells = rows as unknown[][];
  const columns = fields.map(({ name, dataTypeID }, at): ConnectorColumn => {
    let scale = 0;
    const convert = {
      [BOOLEAN]: (text: string) => text === 't',
      [BYTES]: (text: string) => Uint8Array.from(text.slice(2).match(/../g) ?? [], (pair) => Number.parseInt(pair, 16)),
      [NUMERIC]: (text: string) => {
        scale = Math.max(scale, text.split('.')[1]?.length ?? 0);
        return text;
      },
      700: Number,
      701: Number,
    }[dataTypeID];
    if (convert) for (const row of cells) row[at] &&= convert(row[at] as string);
    return { name, type: dataTypeID === NUMERIC ? `decimal(38,${scale})` : (TYPES[dataTypeID] ?? 'text') };
  });
  return { columns, rows: cells };
}

function columnOf([name, type, modifier]: readonly unknown[]): ConnectorColumn {
  const [number, sizes] = [Number(type), Number(modifier) - 4];
  const [precision, scale] = [sizes >> 16, sizes & 0xffff];
  const decimal = sizes < 0 || precision > 38 || scale > precision ? ANY_NUMERIC : `decimal(${precision},${scale})`;
  const known = number === NUMERIC ? decimal : TYPES[number];
  return { name: String(name), type: known ?? 'text', filterable: known !== undefined };
}

type Run = (text: string, values: Cell[], signal: AbortSignal) => Promise<Answer>;

function sessionOn(run: Run, close: () => void): ConnectorSession {
  const ask = async (sql: string, params: readonly ConnectorParam[], signal: AbortSignal) =>
    batchOf(await run(numberMarks(sql, params), params.map(spelled), signal));
  return {
    async *query(sql, params, signal) {
      yield await ask(sql, params, signal);
    },
    columns: async (table, signal) =>
      (await ask(COLUMNS, [{ value: qualified(table), type: 'text' }], signal)).rows.map(columnOf),
    close,
  };
}

const asItIs = (value: unknown) => value;

/** Each connection is a client from the pool, which is a `pg.Pool`. */
export function postgres(pool: PgPool): Connector {
  return {
    async open() {
      const client = await pool.connect();
      let isSpoilt = false;
      // Unheard, a broken connection would end the process. Its statements fail by themselves.
      const spoil = () => {
        isSpoilt = true;
      };
      client.on('error', spoil);
      const run: Run = (text, values, signal) =>
        new Promise((resolve, reject) => {
          signal.throwIfAborted();
          const cancel = () => {
            // The request to cancel may come late, so this client must serve nobody else.
            spoil();
            pool.query('select pg_cancel_backend($1)', [(client as { processID?: number }).processID]).catch(() => {});
            reject(signal.reason);
          };
          signal.addEventListener('abort', cancel);
          const config = {
            text,
            values,
            rowMode: 'array',
            queryMode: 'extended',
            types: { getTypeParser: () => asItIs },
          };
          (client.query(config as never) as Promise<Answer>)
            .finally(() => signal.removeEventListener('abort', cancel))
            .then(resolve, (error) => {
              // As the pool's own queries do: the server may be about to hang up.
              spoil();
              reject(error);
            });
        });
      return sessionOn(run, () => {
        if (!isSpoilt) client.off('error', spoil);
        client.release(isSpoilt);
      });
    },
  };
}

/** PGlite has one connection, so statements run in turn, and one that has begun is not interrupted. */
export function pglite(database: Pglite): Connector {
  const plain = new Proxy({}, { get: () => asItIs });
  const run: Run = async (text, values, signal) => {
    signal.throwIfAborted();
    const parsers = Object.fromEntries(Object.keys(database.parsers).map((type) => [type, asItIs]));
    for (const type of [...Object.keys(TYPES), NUMERIC, 26, 114, 3802]) parsers[type] = asItIs;
    return (await database.query(text, values, { rowMode: 'array', parsers, serializers: plain } as never)) as Answer;
  };
  return { open: () => sessionOn(run, () => {}) };
}
