// SQLite-WASM in the page: one message to its worker and one back for each call. See modes.mjs for what an engine
// provides. It takes part in index builds and look-ups only.

export async function start({ database }) {
  const worker = new Worker(new URL('sqlite-worker.mjs', import.meta.url), { type: 'module' });
  let waiting;
  worker.onmessage = ({ data }) => (data instanceof Error ? waiting.reject(data) : waiting.resolve(data));
  worker.onerror = ({ message }) => waiting.reject(new Error(`SQLite's worker failed: ${message}`));
  const call = (...message) =>
    new Promise((resolve, reject) => {
      waiting = { resolve, reject };
      worker.postMessage(message);
    });

  const makers = new Map();
  /** Values cross as one flat array, and an object literal compiled for their columns turns them into rows. */
  function rowsOf([names, values]) {
    if (!makers.has(names)) {
      const members = JSON.parse(names).map((name, i) => `${JSON.stringify(name)}: values[at + ${i}]`);
      const body = `const rows = [];
        for (let at = 0; at < values.length; at += ${members.length}) rows.push({ ${members} });
        return rows;`;
      makers.set(names, new Function('values', body));
    }
    return { rows: makers.get(names)(values) };
  }
  const findMany = async ({ name, key }, keys) => rowsOf(await call('findMany', name, key[0], keys));

  await call('open', database);
  return {
    threads: async () => 1,
    load: (table, file) => call('load', table, file),
    footprint: async () => ({ stored: await call('usedBytes') }),
    createIndex: (table, index) => call('createIndex', table, index),
    settleIndex: (_table, index) => call('settleIndex', index),
    rows: async (sql, params) => rowsOf(await call('select', sql, params)),
    find: (table, key) => findMany(table, [key]),
    findMany,
    async close() {
      await call('close');
      worker.terminate();
    },
  };
}
