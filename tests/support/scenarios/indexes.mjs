import { failure, numbersCsv, refused, rowsOf, same, scalar } from './check.mjs';

const labelOf = (id) => `x${Math.imul(id + 1, 2654435761).toString(36)}`;
const rowOf = (id) => ({ id, bucket: id % 10, label: labelOf(id) });
const importNumbers = (db, count, options) => db.import('t', new Blob([numbersCsv(count)]), { key: 'id', ...options });
const exported = async (db) => new Response(await db.export('t')).blob();
const indexNames = async (table) => (await table.describe()).indexes.map(({ name }) => name);

/** Checks the ids that a condition finds, and that `index` found them. */
async function searched(db, table, index, condition, params, ids) {
  const query = [`select id from ${table} where ${condition}`, params, { indexes: 'always' }];
  same(Array.from((await db.sql(...query)).column('id')), ids);
  const plan = await db.explain(...query);
  if (!new RegExp(`Index ${index} (gave|holds)`).test(plan)) throw new Error(`${index} was not used in\n${plan}`);
}

export default {
  async 'find gives a row or null, and findMany the rows in key order'(db) {
    const table = db.table('t');
    for (const layout of ['column', 'row']) {
      await importNumbers(db, 20_000, { layout, replace: true });
      await table.append([rowOf(-5)]);
      for (const id of [-5, 0, 8191, 8192, 19_999]) same(await table.find(id), rowOf(id));
      same(await table.find([7n], { integers: 'bigint' }), { id: 7n, bucket: 7n, label: labelOf(7) });
      for (const key of [-1, 20_000, 0.5, Number.NaN, 2n ** 70n, null]) same(await table.find(key), null);
      const wanted = [9000, -5, 3, 9000, 30_000];
      for (const keys of [wanted, Int32Array.from(wanted), Float64Array.from(wanted), [3n, [9000], 0.5, null, -5]]) {
        same((await table.findMany(keys)).rows(), [-5, 3, 9000].map(rowOf));
      }
      const none = await table.findMany([]);
      same([none.numRows, none.columns.map(({ name }) => name)], [0, ['id', 'bucket', 'label']]);
    }
  },

  async 'a key of several columns is an array, and findMany takes its prefixes'(db) {
    const rows = ['', 'a', 'b'].flatMap((shop) => ['2020-01-01', '2020-01-02'].map((day) => ({ day, shop })));
    await db.import('t', rows.toReversed(), { key: ['shop', 'day'], types: { day: 'date' } });
    const table = db.table('t');
    same(await table.find(['', '2020-01-02']), rows[1]);
    same(await table.find(['a', new Date('2020-01-01')]), rows[2]);
    same((await table.findMany([['b', '2020-01-01'], 'a', ['a', '2020-01-02'], 'c'])).rows(), rows.slice(2, 5));
    await refused(table.find('a'), 'argument', /shop, day.*findMany/);
    await refused(table.findMany([['a', '2020-01-01', 1]]), 'argument', /key/);
    await refused(table.find(undefined), 'argument', /undefined/);
    await refused(table.findMany(['a', []]), 'argument', /key 2.*empty/);
    await refused(table.findMany('a'), 'argument', /array/);
    await db.import('plain', rows);
    await refused(db.table('plain').find('a'), 'argument', /no key/);
    await refused(db.table('plain').findMany(['a']), 'argument', /no key/);
  },

  async 'a duplicate or null key is named, and changes nothing'(db) {
    await refused(db.import('t', [3, 41, 2, 41].map(rowOf), { key: 'id' }), 'key', /id = 41/);
    await refused(db.import('t', [{ x: 0 }, { x: -0 }], { key: 'x' }), 'key', /twice/);
    await refused(db.import('t', { x: [Number.NaN, 1.5, Number.NaN] }, { key: 'x' }), 'key', /nan/i);
    await refused(db.import('t', [{ a: 'p', b: 1 }, { a: 'q' }], { key: ['a', 'b'] }), 'key', /null.*'q'/);
    same(await db.tables(), []);

    await importNumbers(db, 20_000);
    const table = db.table('t');
    await table.createIndex('by_label', { on: 'label' });
    await table.append([rowOf(-7)]);
    const before = await table.describe();
    for (const id of [-7, 0, 8192, 19_999]) {
      await refused(table.append([20_001, id].map(rowOf)), 'key', new RegExp(`id = ${id} `));
    }
    await refused(table.append([{ label: 'none' }]), 'key', /null/);
    await refused(db.sql('insert into t (id) values (?)', [12]), 'key', /id = 12 /);
    await refused(db.import('t', [1, 1].map(rowOf), { key: 'id', replace: true }), 'key', /id = 1 /);
    same([await table.describe(), await table.find(20_001)], [before, null]);
  },

  async 'describe tells the order, the runs and the indexes'(db) {
    await db.import('t', [3, 12, 1].map(rowOf), { orderBy: ['BUCKET', 'id'], layout: 'row' });
    const table = db.table('t');
    await table.append([rowOf(10)]);
    await table.createIndex('a', { on: 'label', include: ['id'], where: 'bucket > 2' });
    await table.createIndex('b', { on: ['id', 'label'], kind: 'hash' });
    const { key, orderBy, layout, runs, indexes } = await table.describe();
    same([key, orderBy, layout, runs], [[], ['bucket', 'id'], 'row', 2]);
    same(
      indexes.map((index) => ({ ...index, bytes: index.bytes > 0 })),
      [
        {
          name: 'a',
          kind: 'sorted',
          on: ['label'],
          include: ['id'],
          where: 'bucket > 2',
          bytes: true,
          inMemory: false,
        },
        { name: 'b', kind: 'hash', on: ['id', 'label'], include: [], bytes: true, inMemory: false },
      ],
    );
    await table.dropIndex('A');
    same(await indexNames(table), ['b']);
    await searched(db, 't', 'b', 'id = ? and label = ?', [10, labelOf(10)], [10]);
  },

  async 'a wrong order or index is refused by name'(db) {
    await refused(importNumbers(db, 5, { key: 'idd' }), 'not_found', /"idd".*id/);
    await refused(importNumbers(db, 5, { key: [] }), 'argument', /"key"/);
    await refused(importNumbers(db, 5, { orderBy: 'bucket' }), 'argument', /not both/);
    await refused(importNumbers(db, 5, { layout: 'rows' }), 'argument', /"layout".*'row'/);
    await importNumbers(db, 5);
    const table = db.table('t');
    await table.createIndex('i', { on: 'label' });
    await refused(table.createIndex('I', { on: 'id' }), 'exists', /"I"/);
    await refused(table.createIndex('j', {}), 'argument', /"on"/);
    await refused(table.createIndex('j', { on: 'lable' }), 'not_found', /label/);
    await refused(table.createIndex('j', { on: 'id', kind: 'text' }), 'type', /"id"/);
    await refused(table.createIndex('j', { on: 'id', where: 'bucket >' }), 'syntax', /./);
    await refused(table.createIndex('j', { on: 'id', where: 'length(label) > 1' }), 'unsupported', /condition/);
    await refused(table.dropIndex('j'), 'not_found', /"j"/);
    await refused(table.preload({ index: 'j' }), 'not_found', /"j"/);
    await refused(db.sql('from t', [], { indexes: 'never' }), 'argument', /"indexes".*always/);
    same(await indexNames(table), ['i']);
  },

  async 'SQL that writes takes its turn, and only db.sql runs it'(db) {
    const count = () => scalar(db, 'select count(*) /* not an insert */ from t');
    const [, none, inserted, found, , , three, , names, , tables] = await Promise.all([
      db.sql('-- first\ncreate table t (id bigint primary key, label text)'),
      count(),
      scalar(db, "insert into t values (2, ?), (1, 'a')", ['b']),
      db.table('t').find(2),
      db.table('t').append([{ id: 3 }]),
      db.sql('create index i on t (label)'),
      count(),
      db.sql('drop index i'),
      indexNames(db.table('t')),
      db.sql('drop table t'),
      db.tables(),
    ]);
    same([none, inserted, found, three, names, tables], [0, 2, { id: 2, label: 'b' }, 3, [], []]);
    const sql = 'create table u as select 1 as a';
    for (const attempt of [() => db.stream(sql).next(), () => db.explain(sql), () => db.export({ sql })]) {
      await refused(attempt, 'unsupported', /writes/);
    }
    same(await db.tables(), []);
  },

  async 'an index build or an insert is reported as aborted only if it left nothing'(db) {
    await importNumbers(db, 300_000);
    const table = db.table('t');
    const writes = [
      ...['sorted', 'hash', 'text'].map((kind) => (signal) => table.createIndex(kind, { on: 'label', kind, signal })),
      (signal) => db.sql('insert into t select id + 300000, bucket, label from t', [], { signal }),
    ];
    for (const write of writes) {
      const before = await table.describe();
      const controller = new AbortController();
      const aborted = failure(write(controller.signal));
      controller.abort('at once');
      same(await aborted, 'at once');
      for (let wait = 1, isDone = false; !isDone; wait *= 4) {
        same(await table.describe(), before);
        const signal = AbortSignal.timeout(wait);
        isDone = await write(signal).then(
          () => true,
          (reason) => same(reason, signal.reason),
        );
      }
    }
    same(await indexNames(table), ['sorted', 'hash', 'text']);
    await searched(db, 't', 'text', 'label like ?', [`%${labelOf(77)}%`], [77, 300_077]);
  },

  async 'an exported file carries its indexes, and an attachment gets more in memory'(db) {
    await importNumbers(db, 50_000);
    await db.table('t').createIndex('stored', { on: 'label', kind: 'text' });
    await db.table('t').append([rowOf(-9)]);
    const file = await exported(db);
    const { key, runs, indexes } = await db.attach('a', file);
    same([key, runs, indexes.map(({ name }) => name)], [['id'], 2, ['stored']]);
    const table = db.table('a');
    same(await table.find(-9), rowOf(-9));
    await searched(db, 'a', 'stored', 'label ilike ?', [`%${labelOf(-9).toUpperCase()}%`], [-9]);

    await table.createIndex('mine', { on: 'bucket', kind: 'hash' });
    same(
      (await table.describe()).indexes.map(({ inMemory }) => inMemory),
      [false, true],
    );
    await searched(db, 'a', 'mine', 'bucket = -9', [], [-9]);
    await refused(table.dropIndex('stored'), 'read_only', /attached/);
    await db.detach('a');
    await db.attach('a', file);
    same(await indexNames(table), ['stored']);
  },

  async 'after a preload a look-up reads nothing'(db) {
    await importNumbers(db, 300_000);
    await db.table('t').createIndex('i', { on: 'label' });
    await db.attach('a', await exported(db));
    const table = db.table('a');
    const read = async (id) => {
      const result = await db.sql('from a where label = ?', [labelOf(id)], { indexes: 'always' });
      same(result.rows(), [rowOf(id)]);
      return result.stats.bytesRead;
    };
    const upper = await table.preload({ index: 'i' });
    same((await read(100_000)) > 0, true);
    const all = await table.preload({ index: 'i', level: 'all' });
    same([upper.bytes > 0, all.bytes > 10 * upper.bytes], [true, true]);
    await table.preload({ level: 'all' });
    same([await read(5), await read(200_000), (await table.findMany([1, 299_999])).stats.bytesRead], [0, 0, 0]);
    same(await table.preload({ level: 'none' }), { bytes: 0 });
  },

  async 'small and large columns of one result each own their buffer'(db) {
    await importNumbers(db, 5000);
    for (const limit of [1, 4095, 4096, 5000]) {
      const result = await db.sql('select id as "a:1:", bucket as "😀", label from t limit ?', [limit]);
      same(result.rows().at(-1), { 'a:1:': limit - 1, '😀': (limit - 1) % 10, label: labelOf(limit - 1) });
      same(result.column('😀').buffer.byteLength, 4 * limit);
    }
    same(await rowsOf(db, 'from t limit 0'), []);
  },
};
