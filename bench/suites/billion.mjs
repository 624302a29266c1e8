// A billion ordered and indexed rows in Node, against ten million.

import { mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { makeRand } from '../data/random.mjs';
import { QUERN } from '../engines/modes.mjs';
import { count, markdown, median, megabytes, number, section, target, times } from '../report.mjs';

const MEMORY_LIMIT = 2 ** 30;
const [WARM_UPS, RUNS] = [300, 1001];
const PRIME = 2_147_483_647;

const sizes = ({ rows = 10_000_000 }) => [rows, 100 * rows];
const workOf = (rows) => `billion ${rows}`;

const rowsSql = (rows) => `select id, 'city ' || (mixed % 1000) as city, 10000 + mixed // 1000 % 20000 as salary,
    mixed // 7 % 100000000 as badge
  from (select range as id, range * range % ${PRIME} * 16807 % ${PRIME} as mixed from range(1, ${rows + 1}))`;

function rowOf(id) {
  const mixed = Number(((BigInt(id) ** 2n % BigInt(PRIME)) * 16807n) % BigInt(PRIME));
  return {
    id,
    city: `city ${mixed % 1000}`,
    salary: 10_000 + (Math.floor(mixed / 1000) % 20_000),
    badge: Math.floor(mixed / 7) % 1e8,
  };
}

async function timed(work) {
  const start = performance.now();
  return [await work(), performance.now() - start];
}

/** The median time to find a row that has not been asked for before. */
async function lookUps(rows, seed, find) {
  const [rand, spans] = [makeRand(seed), []];
  for (let run = 0; run < WARM_UPS + RUNS; run++) {
    const row = rowOf(1 + rand(rows / 1000) * 1000 + rand(1000));
    const [found, ms] = await timed(() => find(row));
    if (!isDeepStrictEqual(found, row)) throw new Error(`found ${JSON.stringify(found)} for ${JSON.stringify(row)}`);
    spans.push(ms);
  }
  return median(spans.slice(WARM_UPS));
}

async function measureSize(open, name, rows) {
  const using = async (use) => {
    const db = await open({ name, memoryLimit: MEMORY_LIMIT });
    return use(db).finally(() => db.close());
  };
  const built = await using(async (db) => {
    await db.sql('create table staff (id integer primary key, city text, salary integer, badge integer)');
    const [, load] = await timed(() => db.sql(`insert into staff ${rowsSql(rows)}`));
    const [, index] = await timed(() => db.table('staff').createIndex('by_badge', { on: 'badge' }));
    return { load, index, ...(await db.usage()) };
  });
  const byKey = await using((db) => lookUps(rows, 1, ({ id }) => db.table('staff').find(id)));
  const byIndex = await using((db) =>
    lookUps(rows, 2, async ({ id, badge }) =>
      (await db.sql('from staff where badge = ?', [badge])).rows().find((row) => row.id === id),
    ),
  );
  return { ...built, byKey, byIndex };
}

export async function measure(lab) {
  const { open } = await lab.importPackage();
  for (const mode of lab.chosen([QUERN])) {
    for (const rows of sizes(lab.options)) {
      const folder = await mkdtemp(join(lab.options.cache, 'database-'));
      await lab.results.attempt(workOf(rows), async () =>
        lab.results.set(workOf(rows), mode, await measureSize(open, folder, rows)),
      );
      await rm(folder, { recursive: true });
    }
  }
}

export function report(results, _tables, options) {
  const [small, large] = sizes(options).map((rows) => ({ rows, ...results.get(workOf(rows), QUERN) }));
  const cells = ({ rows, load, index, bytes, memory, byKey, byIndex }) => [
    ...[rows, load, index].map(count),
    ...[bytes, memory].map(megabytes),
    ...[byKey, byIndex].map(number),
  ];
  const head = ['rows', 'load, ms', 'index, ms', 'file, MB', 'wasm memory, MB', 'by key, ms', 'by index, ms'];
  const [work, ratio] = [`${count(large.rows)} rows in Node`, large.byKey / small.byKey];
  return {
    targets: [
      target(
        `${work}, loaded and indexed: wasm memory, MB`,
        `${megabytes(MEMORY_LIMIT)} or less`,
        large.memory,
        megabytes,
        large.memory <= MEMORY_LIMIT,
      ),
      target(`The same: one key, over its time in ${count(small.rows)}`, '2x or less', ratio, times, ratio <= 2),
    ],
    details: section('A billion rows in Node', markdown(head, [small, large].map(cells), 0)),
  };
}
