// Ordered and indexed tables give DuckDB's answers, and the same rows in the same order with any use of indexes.
// QUERN_SEEDS (such as 100-140) and QUERN_QUERIES (for each seed) make a longer run.

import assert from 'node:assert/strict';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { open } from 'quern';
import { answerOf, askDuckDb, askQuern, difference } from './answers.mjs';
import { phraseColumn, randomArrangement, randomIndexes } from './arrangements.mjs';
import { connectDuckDb, loadDuckDb, seeds, typesOf } from './engines.mjs';
import { Lookups, literal, toJavaScript } from './lookups.mjs';
import { randomQuery } from './queries.mjs';
import { Random } from './random.mjs';
import { randomTable, toCsv } from './tables.mjs';

const PAGE_ROWS = 8192;

/**
 * A seed's table is the one at its remainder. Each part is one append, and `arrival` says in which order rows come.
 * With a `memoryLimit`, the table is several times the size of what a sort may hold while it is written.
 */
const TABLES = [
  { parts: [0, 1, 2], order: 'key', arrival: 'shuffled', queries: 60 },
  { parts: [40, 30], order: 'orderBy', arrival: 'in order', queries: 150 },
  { parts: [300, 1, 64, 900], order: 'key', arrival: 'shuffled', queries: 200 },
  { parts: Array(20).fill(30), order: 'orderBy', arrival: 'shuffled', queries: 100 },
  { parts: [1500, 200], order: 'none', arrival: 'shuffled', queries: 150 },
  { parts: [8192, 8193, 1], order: 'key', arrival: 'in order', queries: 100 },
  { parts: [17_000], order: 'orderBy', arrival: 'shuffled', queries: 80 },
  { parts: [8191, 9000, 5], order: 'orderBy', arrival: 'in sorted parts', queries: 80 },
  { parts: [70_000, 35_000], order: 'key', arrival: 'shuffled', queries: 30, memoryLimit: 16_000_000 },
];

let duckdb;
before(async () => {
  duckdb = await connectDuckDb();
});
after(() => duckdb.closeSync());

const idsBy = async (names) =>
  (await duckdb.runAndReadAll(`select id::int from t order by ${names}, id`)).getRows().map(([id]) => id);

/** Leaves in DuckDB's table only rows that the key allows, and returns the rows of each part. */
async function cutIntoParts({ parts, arrival }, { key, orderBy }) {
  if (key) {
    const present = key.map((name) => `${name} is not null`).join(' and ');
    await duckdb.run(`delete from t where id not in (select min(id) from t where ${present} group by ${key})`);
  }
  const sorted = await idsBy(key ?? orderBy ?? 'id');
  const rows = arrival === 'in order' ? [...sorted] : await idsBy('id * 7919 % 10007');
  const scale = rows.length / parts.reduce((sum, count) => sum + count);
  return parts.map((count) => {
    const part = rows.splice(0, Math.ceil(count * scale));
    return arrival === 'in sorted parts' ? sorted.filter(Set.prototype.has, new Set(part)) : part;
  });
}

/** The rows on both sides of the edges of pages, and at the ends, in the order of each target. */
async function edgeRows(targets) {
  const edges = [];
  for (const { on } of targets) {
    const ids = await idsBy(on);
    edges.push(...ids.filter((_, at) => (at + 1) % PAGE_ROWS < 2 || at === ids.length - 1));
  }
  return edges;
}

async function write(db, random, columns, parts, arrangement, indexes) {
  const moments = indexes.map(() => random.integer(0, parts.length - 1));
  for (const [number, rows] of parts.entries()) {
    const csv = Buffer.from(toCsv(columns, rows));
    if (number === 0) await db.import('t', csv, { types: typesOf(columns), header: true, ...arrangement });
    else await db.table('t').append(csv, { header: true });
    for (const [at, index] of indexes.entries()) {
      if (moments[at] === number) await db.table('t').createIndex(`i${at}`, index);
    }
  }
}

const firstColumns = ({ kinds, rows }, count) => ({
  kinds: kinds.slice(0, count),
  rows: rows.map((row) => row.slice(0, count)),
});

async function checkQuery(db, { sql, ordered, isStable, compared }, theirs) {
  const scanned = await askQuern(db, sql, { indexes: false });
  const found = difference(firstColumns(scanned, compared), firstColumns(theirs, compared), ordered);
  if (found) return `without indexes: ${found}`;
  for (const indexes of ['always', true]) {
    const found = difference(await askQuern(db, sql, { indexes }), scanned, ordered || isStable, 'a scan');
    if (found) return `with indexes: ${indexes}: ${found}`;
  }
}

/** Some keys take their parts from different rows, and so are mostly missing. */
async function checkKeys(db, random, lookups, key) {
  const columns = key.map((name) => lookups.column(name));
  const randomKey = (length) => {
    const row = lookups.row();
    return columns.slice(0, length).map(({ cells }) => cells[random.chance(0.9) ? row : lookups.row()]);
  };
  const whole = randomKey(key.length);
  const shortest = random.chance(0.3) ? 1 : key.length;
  const keys = random.several(1, random.pick([3, 60]), () => randomKey(random.integer(shortest, key.length)));
  const values = (cells) => {
    const parts = cells.map((cell, at) => toJavaScript(columns[at], cell));
    return parts.length === 1 ? parts[0] : parts;
  };
  const matches = (cells) => cells.map((cell, at) => `${key[at]} = ${literal(columns[at], cell)}`).join(' and ');

  const sql = `from t where ${keys.map(matches).join(' or ')} order by ${key}`;
  const found = difference(
    answerOf(await db.table('t').findMany(keys.map(values))),
    await askDuckDb(duckdb, sql),
    true,
  );
  if (found) return `findMany, for ${sql.slice(0, 1000)}\n  ${found}`;
  const [[id] = []] = (await askDuckDb(duckdb, `select id from t where ${matches(whole)}`)).rows;
  const row = await db.table('t').find(values(whole));
  if (row?.id.toString() !== id)
    return `find gave the id ${row?.id} and not ${id} for ${matches(whole).slice(0, 1000)}`;
}

for (const seed of seeds(TABLES.length)) {
  const shape = TABLES[seed % TABLES.length];
  const rows = shape.parts.reduce((sum, count) => sum + count);
  test(`seed ${seed}: ${rows} rows in ${shape.parts.length} parts, ${shape.arrival}, with ${shape.order}`, async (t) => {
    const random = new Random(seed);
    const columns = [...randomTable(random, rows), phraseColumn(random, rows)];
    const lookups = new Lookups(random, columns);
    const arrangement = randomArrangement(random, columns, shape.order);
    const indexes = randomIndexes(random, columns, () => lookups.simple());
    const order = arrangement.key ?? arrangement.orderBy;
    const targets = order ? [{ on: order }, { on: order }, ...indexes] : indexes;
    const setting = JSON.stringify({ ...arrangement, indexes }).slice(0, 2000);

    await loadDuckDb(duckdb, columns, toCsv(columns, [...columns[0].cells.keys()]));
    const parts = await cutIntoParts(shape, arrangement);
    lookups.edges = await edgeRows(targets);

    const name = await mkdtemp(join(tmpdir(), 'quern-differential-'));
    let db = await open({ name, memoryLimit: shape.memoryLimit });
    t.after(() => db.close().then(() => rm(name, { recursive: true })));
    await write(db, random, columns, parts, arrangement, indexes).catch((cause) => {
      throw new Error(`${cause.message}\n  with ${setting}`, { cause });
    });
    await db.close();
    db = await open({ name });
    if (shape.arrival === 'in order') assert.equal((await db.table('t').describe()).runs, 1, setting);

    const count = Number(process.env.QUERN_QUERIES ?? shape.queries);
    const differences = [];
    let indexed = 0;
    for (let index = 0; index < count && differences.length < 3; index++) {
      const isAimed = index % 8 !== 7;
      const query = isAimed ? lookups.query(targets) : randomQuery(random, columns);
      // DuckDB refuses some of the general queries, which random.test.mjs sees to.
      const theirs = await askDuckDb(duckdb, query.sql).catch((error) => (isAimed ? Promise.reject(error) : undefined));
      if (!theirs) continue;
      const found = await checkQuery(db, query, theirs).catch(String);
      if (found) differences.push(`${query.sql.slice(0, 1500)}\n  ${found}`);
      else if (/Index \w+ (gave|holds)/.test(await db.explain(query.sql, [], { indexes: 'always' }))) indexed++;
      if (arrangement.key && index % 5 === 0) {
        const found = await checkKeys(db, random, lookups, arrangement.key).catch(String);
        if (found) differences.push(found);
      }
    }
    assert.ok(differences.length === 0, [setting, ...differences].join('\n\n'));
    assert.ok(indexed >= count / 10, `only ${indexed} of ${count} queries used an index`);
  });
}
