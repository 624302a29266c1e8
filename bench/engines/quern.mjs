// Quern in the page, through its public API. See modes.mjs for what an engine provides.

import { open } from '/quern/index.js';

export async function start({ persistent, database, memoryLimit }) {
  const db = await open({ name: database, memoryLimit, storage: persistent ? 'persistent' : 'memory' });
  const rowsOf = (result) => ({ rows: result.rows(), stats: result.stats });
  return {
    threads: async () => db.info.threads,
    async load({ name, parent, nullText, types, key, orderBy, layout }, file) {
      const options = { types, key, orderBy, layout, nulls: nullText && [nullText] };
      await (parent ? db.table(parent).attach(name, file, options) : db.import(name, file, options));
    },
    append: ({ name, key }, columns, isFirst) =>
      isFirst ? db.import(name, columns, { key }) : db.table(name).append(columns),
    createIndex: (table, { name, on, kind }) => db.table(table.name).createIndex(name, { on, kind }),
    async settleIndex(table, index) {
      return (await db.table(table.name).describe()).indexes.find(({ name }) => name === index.name).bytes;
    },
    async preload({ name, indexes }) {
      await db.table(name).preload({ level: 'all' });
      for (const index of indexes) {
        if (!index.quernOnly) await db.table(name).preload({ index: index.name, level: 'all' });
      }
    },
    async footprint({ name, parent }) {
      return { stored: (await db.table(parent ?? name).describe()).bytes, memory: (await db.usage()).memory };
    },
    query: (sql, params) => db.sql(sql, params),
    script: (text, options) => db.spl(text, options),
    connect: (name, connector) => db.connect(name, connector),
    keepFile: (path, file) => db.files.write(path, file),
    batch: (statements) => db.batch(statements),
    stream: (sql) => db.stream(sql),
    rowOf: (batch, offset) => Object.values(batch.rows({ offset, limit: 1, dates: 'epoch' })[0]),
    rows: async (sql, params, options) => rowsOf(await db.sql(sql, params, options)),
    async find({ name }, key) {
      const row = await db.table(name).find(key);
      return { rows: row ? [row] : [] };
    },
    findMany: async ({ name }, keys) => rowsOf(await db.table(name).findMany(keys)),
    columns: (result) =>
      result.columns.map(({ name }) => ({ name, values: result.column(name, { dates: 'epoch', decimals: 'number' }) })),
    file: async ({ name }) => new Response(await db.export(name, { format: 'qtx' })).blob(),
    attach: ({ name }, url) => db.attach(name, new URL(url)),
    toArrow: (result) => result.toArrowIPC(),
    toObjects: (result) => result.rows(),
    async loadReaders() {
      await db.attach('first', await new Response(await db.export({ sql: 'select 1' }, { format: 'parquet' })).blob());
      await db.sql('from first');
    },
    close: () => db.close(),
  };
}
