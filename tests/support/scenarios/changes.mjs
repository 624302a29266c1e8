import { refused, rowsOf, same, scalar } from './check.mjs';

const numbered = (count, from = 0) => {
  const id = Int32Array.from({ length: count }, (_, row) => from + row);
  return { id, n: id.map((value) => value % 100) };
};

const column = async (db, sql) => (await rowsOf(db, sql)).map((row) => Object.values(row)[0]);

export default {
  async 'upsert and delete keep keys and indexes current'(db) {
    await db.import('t', numbered(50_000), { key: 'id' });
    const table = db.table('t');
    await table.createIndex('by_n', { on: 'n' });
    same(await table.upsert([7, 60_000, 7].map((id, row) => ({ id, n: 500 + row }))), { rows: 2 });
    same(await table.delete([8, 9, 70_000]), { rows: 2 });
    same([await table.find(7), await table.find(8)], [{ id: 7, n: 502 }, null]);
    for (const indexes of ['always', false]) {
      const sql = 'select count(*) n, min(id) low from t where n in (8, 501, 502)';
      same((await db.sql(sql, [], { indexes })).rows(), [{ n: 501, low: 7 }]);
    }
    const { rows, deletedRows } = await table.describe();
    same([rows, deletedRows], [49_999, 3]);
    await db.import('plain', numbered(1));
    await refused(db.table('plain').upsert(numbered(1)), 'argument', /key/);
  },

  async 'a statement that fails changes nothing'(db) {
    await db.import('t', numbered(30_000), { key: 'id' });
    await refused(db.sql('update t set id = 5 where id > 29000'), 'key', /id = 5/);
    await refused(db.sql('update t set n = n * 9223372036854775807'), 'overflow', /./);
    same(await rowsOf(db, 'select count(*) n, sum(n) total from t'), [{ n: 30_000, total: 1_485_000 }]);
  },

  async 'columns are added, renamed and dropped'(db) {
    await db.import('t', numbered(3), { key: 'id' });
    for (const change of ['add column label text', 'rename n to m', 'rename to u'])
      await db.sql(`alter table t ${change}`);
    await db.table('u').append([{ id: 3, m: 9, label: 'y' }]);
    await db.sql('alter table u drop column m');
    same(await db.tables(), ['u']);
    same(await rowsOf(db, 'from u where id > 1'), [
      { id: 2, label: null },
      { id: 3, label: 'y' },
    ]);
  },

  async 'a stream keeps its snapshot through changes and compaction'(db) {
    await db.import('t', numbered(700_000), { key: 'id' });
    let [rows, total] = [0, 0];
    for await (const batch of db.stream('select n from t')) {
      if (rows === 0) {
        await db.sql('delete from t where id % 2 = 0');
        await db.sql('update t set n = 0 where id > 600000');
        await db.table('t').compact();
      }
      rows += batch.numRows;
      for (const n of batch.column('n')) total += n;
    }
    same([rows, total], [700_000, 34_650_000]);
    same(await rowsOf(db, 'select count(*) n, sum(n) total from t'), [{ n: 350_000, total: 15_000_000 }]);
  },

  async 'space comes back by itself'(db) {
    const label = Array.from({ length: 400_000 }, (_, id) => Math.imul(id, 2654435761).toString(36));
    await db.import('t', { ...numbered(label.length), label });
    const { bytes } = await db.table('t').describe();
    await db.sql('delete from t where id >= 1000');
    // Compaction has its turn before any later write.
    await db.table('t').append([{ id: -1 }]);
    const after = await db.table('t').describe();
    same([after.rows, after.deletedRows, after.bytes < bytes / 20], [1001, 0, true]);
  },

  async 'an exported file holds nothing that was deleted'(db) {
    const secret = 'Zq8-secret-Xw3';
    await db.import(
      't',
      [secret, 'a', 'b'].map((word, id) => ({ id, word })),
      { key: 'id' },
    );
    const exported = async () => new Response(await db.export('t')).blob();
    same((await (await exported()).text()).includes(secret), true);
    await db.table('t').delete([0]);
    same((await (await exported()).text()).includes(secret), false);
    await db.attach('copy', await exported());
    same(await column(db, 'select word from copy'), ['a', 'b']);
  },

  async 'listeners hear of each table that a write changed'(db) {
    const heard = [];
    const stop = db.on('change', ({ table }) => heard.push(table));
    await db.import('a', numbered(5), { key: 'id' });
    await db.sql('create table b as from a');
    await refused(db.table('a').append(numbered(1)), 'key', /twice/);
    await db.sql('delete from b where id = 1');
    await db.table('a').drop();
    stop();
    await db.sql('delete from b');
    same(heard, ['a', 'b', 'b', 'a']);
  },

  async 'zones are skipped, replaced and dropped'(db) {
    const day = Array.from({ length: 90_000 }, (_, row) => `202${row % 3}-06-01`);
    await db.import('t', { ...numbered(day.length), day }, { zoneBy: 'year(day)', types: { day: 'date' } });
    const table = db.table('t');
    const zones = async () => (await table.describe()).zones.map(({ value, rows }) => `${value}: ${rows}`);
    same(await zones(), ['2020: 30000', '2021: 30000', '2022: 30000']);
    const result = await db.sql("select sum(n) total from t where day >= '2022-01-01'");
    same([result.rows(), result.stats.rowsScanned], [[{ total: 1_485_000 }], 30_000]);

    await refused(table.replaceZone(2021, [{ id: 1, day: '2020-01-01' }]), 'argument', /2020/);
    await table.replaceZone(2021, [{ id: 1, day: '2021-01-01' }]);
    same(await table.dropZone(2020), { rows: 30_000 });
    await table.append([{ id: 2, day: '2023-01-01' }, { id: 3, day: '2022-01-01' }, { id: 4 }]);
    same(await zones(), ['2021: 1', '2022: 30001', '2023: 1', 'null: 1']);
  },

  async 'attached rows are read with their parent, and go with it'(db) {
    await db.import('orders', numbered(20_000), { key: 'id' });
    const orders = db.table('orders');
    const id = Int32Array.from({ length: 60_000 }, (_, row) => (row * 7) % 20_000);
    await orders.attach('lines', { id, quantity: id.map(() => 2) });
    same([await db.tables(), (await orders.describe()).children], [['orders'], ['orders.lines']]);
    const sql = 'select sum(quantity) from orders join orders.lines using (id) where n = 5';
    same(await scalar(db, sql), 1200);
    await refused(db.table('orders.lines').append([{ id: -1, quantity: 1 }]), 'key', /id = -1/);
    await orders.delete([5]);
    same([await scalar(db, sql), await scalar(db, 'select count(*) from orders.lines')], [1194, 59_997]);
    await orders.drop();
    same(await db.tables(), []);
  },

  async 'segments cover a table, keep keys whole and correspond'(db) {
    await db.import('a', numbered(40_000), { key: 'id' });
    await db.import('b', { id: numbered(150_000).id.map((row) => (row * row) % 40_000) }, { orderBy: 'id' });
    const idsOf = async (table, k, options) => {
      const ids = [];
      for await (const batch of db.table(table).segment(k, 3, options))
        for (const id of batch.column('id')) ids.push(id);
      return ids;
    };
    const totals = [0, 0];
    for (let k = 1; k <= 3; k++) {
      const [left, right] = [await idsOf('a', k), await idsOf('b', k, { like: 'a' })];
      same([left[0], right.every((id) => id >= left[0] && id <= left.at(-1))], [totals[0], true]);
      totals[0] += left.length;
      totals[1] += right.length;
    }
    same(totals, [40_000, 150_000]);
    await refused(db.table('a').segment(4, 3).next(), 'argument', /segment/);
  },

  async 'a batch answers as its queries do alone'(db) {
    await db.import('t', numbered(300_000));
    const queries = [
      { sql: 'select n, count(*) c from t where id % 3 = 0 group by n order by n' },
      { sql: 'select sum(id) s from t where id % 3 = 0 and n < ?', params: [10] },
      { sql: 'select id from t order by n desc, id limit 3' },
      { sql: 'select count(*) c from t a join t b on a.id = b.n' },
    ];
    const together = await db.batch([...queries, 'select 1 one']);
    const alone = await Promise.all(queries.map(({ sql, params }) => rowsOf(db, sql, params)));
    same(
      together.map((result) => result.rows()),
      [...alone, [{ one: 1 }]],
    );
    await refused(db.batch(['from t', 'from nothing']), 'not_found', /nothing/);
    await refused(db.batch(['delete from t']), 'unsupported', /./);
  },

  async 'memory levels off when a table is loaded and dropped again and again'(db) {
    const rows = numbered(100_000);
    const cycle = async (times) => {
      for (let time = 0; time < times; time++)
        await Promise.all([db.import('t', rows), db.sql('from t'), db.table('t').drop()]);
      return db.usage();
    };
    const [early, late] = [await cycle(20), await cycle(80)];
    same([late.bytes, late.memory <= 1.5 * early.memory], [0, true]);
  },
};
