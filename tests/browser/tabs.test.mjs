// Several tabs on one database, and start-ups that go wrong.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { killTabs } from '../support/kills.mjs';
import { openPage } from '../support/package.mjs';
import { serve } from '../support/server.mjs';
import { sendWithPrelude, startApp } from './app.mjs';

const { app, browser } = await startApp();

/** The address of a page on an origin of its own. `prelude` gives code that runs first in each worker. */
async function origin(t, prelude) {
  const handle = (request, response) => {
    if (!prelude || !request.url.endsWith('worker.js')) return false;
    return sendWithPrelude(app, request, response, prelude());
  };
  const server = await serve({ mounts: { '/': app.folder }, isolated: true, handle });
  t.after(server.close);
  return `${server.url}/plain.html`;
}

async function tab(t, url, options) {
  const page = await openPage(browser.context, url);
  t.after(() => page.close());
  if (options)
    await page.evaluate(async (options) => {
      globalThis.db = await quern.open(options);
    }, options);
  return page;
}

const scalar = (page, sql) => page.evaluate((sql) => check.scalar(db, sql), sql);

test('three tabs write at once, hear of each other, and carry on when one closes', async (t) => {
  const url = await origin(t);
  const tabs = await Promise.all([1, 2, 1].map((threads) => tab(t, url, { threads })));
  await tabs[2].evaluate(() => {
    globalThis.heard = new Promise((resolve) => db.on('change', resolve));
  });
  await tabs[0].evaluate(() => db.sql('create table t (id bigint primary key)').then(() => {}));
  assert.deepEqual(await tabs[2].evaluate(() => heard), { table: 't' });
  const write = (page, first) =>
    page.evaluate(async (first) => {
      for (let id = first; id < first + 30; id++) await db.table('t').append([{ id }]);
    }, first);
  await Promise.all(tabs.map((page, index) => write(page, 100 * index)));
  await tabs.shift().close();
  await Promise.all(tabs.map((page, index) => write(page, 1000 + 100 * index)));
  for (const page of tabs) assert.equal(await scalar(page, 'select count(*) from t'), 150);
  await tabs[0].evaluate(() => check.refused(db.table('t').append([{ id: 1100 }]), 'key', /id = 1100/));
});

test('a stream outlives the replacement of its table by another tab', async (t) => {
  const url = await origin(t);
  const [reader, writer] = [await tab(t, url, { threads: 1 }), await tab(t, url, { threads: 1 })];
  await reader.evaluate(async () => {
    await db.import('t', new Blob([check.numbersCsv(1_000_000)]));
    globalThis.stream = db.stream('select label from t');
    globalThis.rows = (await stream.next()).value.numRows;
  });
  await writer.evaluate(() => db.import('t', [{ id: 1 }], { replace: true }));
  const streamed = await reader.evaluate(async () => {
    for await (const batch of stream) rows += batch.numRows;
    return rows;
  });
  assert.deepEqual([streamed, await scalar(reader, 'select count(*) from t')], [1_000_000, 1]);
});

test('a database is deleted only once every tab has let go', async (t) => {
  const url = await origin(t);
  const [first, second] = [await tab(t, url, {}), await tab(t, url, { readOnly: true })];
  await first.evaluate(() => db.import('t', [{ id: 1 }]));
  await second.evaluate(async () => {
    await check.refused(db.table('t').drop(), 'read_only', /./);
    await db.close();
    await check.refused(quern.deleteDatabase(), 'busy', /another tab/);
  });
  await first.close();
  await second.evaluate(async () => {
    await quern.deleteDatabase();
    await check.refused(quern.open({ readOnly: true }), 'not_found', /no database/);
    const root = await (await navigator.storage.getDirectory()).getDirectoryHandle('quern');
    check.same(await Array.fromAsync(root.keys()), []);
  });
});

test('memory databases in two tabs leave OPFS untouched', async (t) => {
  const url = await origin(t);
  for (const page of [await tab(t, url, { storage: 'memory' }), await tab(t, url, { storage: 'memory' })]) {
    await page.evaluate(async () => {
      await db.import('t', [{ id: 1 }]);
      check.same(await Array.fromAsync((await navigator.storage.getDirectory()).keys()), []);
    });
  }
});

for (const [method, error, code, pattern] of [
  ['StorageManager.prototype.getDirectory', 'SecurityError', 'storage', /storage: 'memory'/],
  ['FileSystemFileHandle.prototype.createSyncAccessHandle', 'UnknownError', 'storage', /refused/],
  ['FileSystemFileHandle.prototype.createSyncAccessHandle', 'NoModificationAllowedError', 'busy', /another tab/],
]) {
  test(`opening fails with ${code} on ${error}, and holds nothing afterwards`, async (t) => {
    let prelude = `${method} = async () => { throw new DOMException('refused', '${error}'); };`;
    const page = await tab(t, await origin(t, () => prelude));
    await page.evaluate(([code, pattern]) => check.refused(quern.open(), code, pattern), [code, pattern]);
    prelude = '';
    assert.equal(await page.evaluate(async () => (await (await quern.open()).import('t', [{ id: 1 }])).rows), 1);
  });
}

test('tabs that are closed or crash in mid-write lose and tear nothing', async (t) => {
  const modules = { quern: '/node_modules/quern/dist/index.js', ledger: '/scenarios/ledger.mjs' };
  assert.ok((await killTabs(browser.context, await origin(t), modules, 6)) >= 18);
});
