// The benchmark's tables, and their CSV files, which are made once and kept in a cache folder.

import { createReadStream, createWriteStream, existsSync } from 'node:fs';
import { mkdir, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import { accounts } from './accounts.mjs';
import { airports, flights, planes, weather } from './flights.mjs';
import { cities, details, orders, shuffled } from './orders.mjs';
import { makeRand } from './random.mjs';
import { readings } from './readings.mjs';
import { sales } from './sales.mjs';
import { employee, kv, voicebill } from './uniform.mjs';

export const TABLES = { employee, flights, sales, voicebill, kv, accounts, readings, details };

/** Tables that are only ever joined to one of the others. */
const COMPANIONS = {
  cities,
  orders,
  planes,
  airports,
  weather,
  shuffled_orders: shuffled(orders),
  shuffled_details: shuffled(details),
};

function* generate(table, rows) {
  const line = table.lines(makeRand(1), rows);
  let chunk = `${Object.keys(table.columns).join(',')}\n`;
  for (let n = 1; n <= rows; n++) {
    chunk += `${line(n)}\n`;
    if (chunk.length >= 1 << 16) {
      yield chunk;
      chunk = '';
    }
  }
  yield chunk;
}

/** Describes table `name` at its full size or, if generated, with `wantedRows`, writing its CSV file if the cache lacks it. */
export async function prepareTable(name, wantedRows, cache) {
  const table = TABLES[name] ?? COMPANIONS[name];
  const rows = table.gzip || !wantedRows ? table.rows : (table.rowsBeside?.(wantedRows) ?? wantedRows);
  const path = join(cache, rows === table.rows ? `${name}.csv` : `${name}-${rows}.csv`);
  if (!existsSync(path)) {
    console.error(`writing ${path}`);
    await mkdir(cache, { recursive: true });
    const source = table.gzip ? [createReadStream(table.gzip), createGunzip()] : [generate(table, rows)];
    // An interrupted run must not leave a short file under the final name.
    await pipeline(...source, createWriteStream(`${path}.part`));
    await rename(`${path}.part`, path);
  }
  return { name, database: name, rows, path, columns: table.columns, nullText: table.nullText };
}

/** `table`, in a database that also holds the tables of those names. */
export async function withCompanions(table, names, { rows, cache }) {
  const companions = [];
  for (const name of names) companions.push({ ...(await prepareTable(name, rows, cache)), database: table.database });
  return { ...table, companions };
}
