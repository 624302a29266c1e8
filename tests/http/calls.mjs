// The calls that the tests make on a database, the same in a page and in Node. Arguments and replies are plain data.

export function makeCalls({ open, QuernError }) {
  let db;
  let controller;
  let tokens = 0;

  const calls = {
    async open() {
      db = await open({ storage: 'memory' });
    },
    close: () => db.close(),
    tables: () => db.tables(),
    detach: () => db.detach('t'),
    /** With `renewing`, `headers` is a function that makes a new token each time. */
    async attach(url, { renewing, ...options } = {}) {
      controller = new AbortController();
      if (renewing) options.headers = async () => ({ authorization: `Bearer ${++tokens}` });
      await db.attach('t', new URL(url), { ...options, signal: controller.signal });
    },
    async attachPicked() {
      await db.attach('t', document.querySelector('input').files[0]);
    },
    async sql(text) {
      controller = new AbortController();
      const result = await db.sql(text, [], { signal: controller.signal });
      return { rows: result.rows(), stats: result.stats };
    },
    table: (method, ...args) => db.table('t')[method](...args),
    explain: (text) => db.explain(text),
    /** Aborts the latest `attach` or `sql`. */
    abort: (reason) => controller.abort(new Error(reason)),
  };

  return async (name, args) => {
    try {
      return { value: await calls[name](...args) };
    } catch (error) {
      const { message, code, file } = error;
      return { error: { message, code, file, isQuernError: error instanceof QuernError } };
    }
  };
}
