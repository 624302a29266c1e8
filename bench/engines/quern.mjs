// Quern in the page, through its public API. See modes.mjs for what an engine provides.

import { open } from '/quern/index.js';

export async function start({ persistent, database }) {
  const db = await open({ name: database, storage: persistent ? 'persistent' : 'memory' });
  return {
    threads: async () => db.info.threads,
    async load({ name, nullText }, file) {
      await db.import(name, file, nullText ? { nulls: [nullText] } : {});
    },
    async footprint({ name }) {
      return { stored: (await db.table(name).describe()).bytes, memory: (await db.usage()).memory };
    },
    query: (sql) => db.sql(sql),
    columns: (result) => result.columns.map(({ name }) => ({ name, values: result.column(name, { dates: 'epoch' }) })),
    file: async ({ name }) => new Response(await db.export(name, { format: 'qtx' })).blob(),
    attach: ({ name }, url) => db.attach(name, new URL(url)),
    close: () => db.close(),
  };
}
