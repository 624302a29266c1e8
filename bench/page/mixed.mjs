// A tab's share of the soak: random imports, queries and changes, a fifth of them aborted. Every state that another tab
// can see has amounts that add up to zero, in whole pairs of rows, so a torn or doubled write shows in any query.

import { open } from '/quern/index.js';
import { makeRand } from '../data/random.mjs';

const PAIRS = 500_000;
const TABLES = ['left_book', 'right_book'];

const pairRows = (pair, amount) =>
  [amount, -amount].map((own, side) => ({
    id: 2 * pair + side,
    pair,
    amount: own,
    note: `note ${(pair * 7919) % 100_003}`,
  }));

function csvOf(rand, pairs) {
  const lines = Array.from({ length: pairs }, (_, pair) => pairRows(pair, rand(1000)).map(Object.values).join('\n'));
  return new Blob(['id,pair,amount,note\n', lines.join('\n')]);
}

function expect(found, wanted, what) {
  if (found !== wanted) throw new Error(`${what}: ${found}, not ${wanted}`);
}

const first = async (result) => (await result).column(0)[0];

function operations(db, rand, own, files) {
  const some = () => rand(PAIRS - 2000);
  return {
    import: (table, options) => db.import(table, files[rand(files.length)], { ...options, key: 'id', replace: true }),
    upsert(table, options) {
      const start = some();
      return db
        .table(table)
        .upsert(Array.from({ length: 1 + rand(2000) }, (_, at) => pairRows(start + at, rand(1000))).flat(), options);
    },
    update: (table, options) => db.sql(`update ${table} set amount = -amount where pair % 50 = ?`, [rand(50)], options),
    delete: (table, options) => db.sql(`delete from ${table} where pair between $1 and $1 + 500`, [some()], options),
    index: (table, options) =>
      db.sql(`create index if not exists ${table}_note on ${table} using text (note)`, [], options),
    compact: (table, options) => db.table(table).compact(options),
    async group(table, options) {
      const torn = `select count(*) from (select pair from ${table} group by pair having sum(amount) <> 0 or count(*) <> 2)`;
      expect(await first(db.sql(torn, [], options)), 0, 'torn pairs');
    },
    async search(table, options) {
      const sql = `select coalesce(sum(amount), 0) from ${table} where note like ?`;
      expect(await first(db.sql(sql, [`%${100 + rand(900)}%`], options)), 0, 'the sum of a search');
    },
    async join(_, options) {
      const sql = `select coalesce(sum(a.amount), 0) from ${TABLES[0]} a join ${TABLES[1]} b using (id)`;
      expect(await first(db.sql(sql, [], options)), 0, 'the sum of a join');
    },
    async window(table, options) {
      const sql = `select count(*) from (from ${table} qualify sum(amount) over (order by id) <> 0 and id % 2 = 1)`;
      expect(await first(db.sql(sql, [], options)), 0, 'running totals');
    },
    async stream(table, options) {
      for await (const _ of db.stream(`from ${table} order by note`, [], options)) if (rand(3) === 0) break;
    },
    async script(table, options) {
      expect(await db.spl(`=file("${table}").open().cursor().total(sum(amount))`, options), 0, "a script's sum");
    },
    async parquet(table, options) {
      const bytes = await db.export(table, { ...options, format: 'parquet' });
      await db.import(own, bytes, { ...options, replace: true });
      expect(await first(db.sql(`select sum(amount) from ${own}`)), 0, 'the sum of a copy');
    },
  };
}

export async function start(seed) {
  const [db, rand] = [await open({ name: 'soak' }), makeRand(seed)];
  const files = [PAIRS / 10, PAIRS].map((pairs) => csvOf(rand, pairs));
  const all = Object.entries(operations(db, rand, `copy_${seed}`, files));
  for (const table of TABLES) await db.import(table, files[1], { key: 'id', replace: true });
  const tally = { done: 0, aborted: 0, errors: [] };
  return {
    /** Works for a while, and then says how things stand. */
    async work(ms) {
      for (const end = performance.now() + ms; performance.now() < end; ) {
        const [name, operation] = all[rand(all.length)];
        const signal = rand(5) === 0 ? AbortSignal.timeout(rand(60)) : undefined;
        try {
          await operation(TABLES[rand(2)], { signal });
          tally.done++;
        } catch (error) {
          if (error === signal?.reason) tally.aborted++;
          else tally.errors.push(`${name}: ${error.message}`);
        }
      }
      return { ...tally, memory: (await db.usage()).memory };
    },
  };
}
