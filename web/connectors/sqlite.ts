import type { Connector, ConnectorColumn, ConnectorParam, ConnectorSession } from '../types.js';

/** A `sqlite3.oo1.DB` of `@sqlite.org/sqlite-wasm`. */
export interface SqliteDatabase {
  prepare(sql: string): {
    readonly columnCount: number;
    bind(values: never): unknown;
    getColumnNames(): string[];
    step(): boolean;
    get(into: never[]): unknown[];
    finalize(): unknown;
  };
}

const BATCH_ROWS = 8192;

/** By SQLite's rules of affinity. A column that they leave free to hold numbers or text is `any`. */
function columnOf([name, declared]: readonly unknown[]): ConnectorColumn {
  const kinds = { integer: /int/i, text: /char|clob|text/i, binary: /blob/i, double: /real|floa|doub/i };
  const type = Object.entries(kinds).find(([, pattern]) => pattern.test(String(declared)))?.[0];
  return { name: String(name), type, filterable: type !== undefined };
}

/** SQLite spells a timestamp with a space. */
const bound = ({ value, type }: ConnectorParam) => (type === 'timestamp' ? String(value).replace('T', ' ') : value);

export function sqlite(database: SqliteDatabase): Connector {
  const session: ConnectorSession = {
    async *query(sql, params, signal) {
      const statement = database.prepare(sql);
      try {
        if (params.length > 0) statement.bind(params.map(bound) as never);
        const columns = statement.columnCount > 0 ? statement.getColumnNames().map((name) => ({ name })) : [];
        for (let isOver = false; !isOver; ) {
          signal.throwIfAborted();
          const rows: unknown[][] = [];
          while (rows.length < BATCH_ROWS && statement.step()) rows.push(statement.get([]));
          isOver = rows.length < BATCH_ROWS;
          yield { columns, rows };
        }
      } finally {
        statement.finalize();
      }
    },
    async columns(table, signal) {
      const params = table.toReversed().map((value) => ({ value, type: 'text' }));
      const sql = `select name, type from pragma_table_xinfo(${params.map(() => '?')}) where hidden <> 1`;
      const columns = [];
      for await (const { rows } of session.query(sql, params, signal)) columns.push(...rows.map(columnOf));
      return columns;
    },
    close() {},
  };
  return { open: () => session };
}
