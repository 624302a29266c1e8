// A table's rows in other formats, as native DuckDB writes them by default.

import { existsSync } from 'node:fs';
import { rename } from 'node:fs/promises';
import { DuckDBInstance } from '@duckdb/node-api';

const OPTIONS = {
  parquet: 'format parquet',
  'zstd.parquet': 'format parquet, compression zstd',
  jsonl: 'format json',
};

/** `table`, with the path of such a file, which is made once and kept beside its CSV. */
export async function converted(table, extension) {
  const path = table.path.replace(/csv$/, extension);
  if (!existsSync(path)) {
    console.error(`writing ${path}`);
    const duckdb = await (await DuckDBInstance.create(':memory:')).connect();
    const schema = Object.entries(table.columns).map(([column, type]) => `'${column}': '${type}'`);
    const rows = `from read_csv('${table.path}', header = true, auto_detect = false, columns = {${schema}})`;
    await duckdb.run(`copy (${rows}) to '${path}.part' (${OPTIONS[extension]})`);
    duckdb.closeSync();
    await rename(`${path}.part`, path);
  }
  return { ...table, path, database: `${table.name}-${extension}` };
}
