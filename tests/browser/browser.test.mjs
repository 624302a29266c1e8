// What only a browser has: OPFS and its quota, tabs, picked files, and workers that can die.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { openPage } from '../support/package.mjs';
import { numbersCsv } from '../support/scenarios/check.mjs';
import { serve } from '../support/server.mjs';
import { sendWithPrelude, startApp } from './app.mjs';

const { app, browser } = await startApp();

/** A page on an origin of its own, with the database open as `db` and a table `kept` of one row. */
async function start(t, { context = browser.context, handle, isolated = true } = {}) {
  const server = await serve({ mounts: { '/': app.folder }, isolated, handle });
  const page = await openPage(context, `${server.url}/plain.html`);
  t.after(() => page.close().finally(server.close));
  await page.evaluate(async () => {
    globalThis.db = await quern.open({ threads: 2 });
    await db.import('kept', [{ id: 7 }]);
    globalThis.storedFiles = async () => {
      const root = await (await navigator.storage.getDirectory()).getDirectoryHandle('quern');
      const handles = await Array.fromAsync((await root.getDirectoryHandle('default')).values());
      const files = await Promise.all(handles.map(async (handle) => ({ handle, size: (await handle.getFile()).size })));
      return files.sort((a, b) => b.size - a.size);
    };
  });
  return page;
}

const keptRows = (page) => page.evaluate(() => check.rowsOf(db, 'from kept'));

async function reopen(page) {
  await page.reload();
  await page.evaluate(async () => {
    globalThis.db = await quern.open({ threads: 2 });
  });
}

test('picked files, handles and URLs import and attach', async (t) => {
  const page = await start(t);
  const path = join(app.folder, 'picked.csv');
  writeFileSync(path, numbersCsv(300_000));
  await page.setInputFiles('input', path);
  await page.evaluate(async () => {
    const save = async (name, stream) => {
      const handle = await (await navigator.storage.getDirectory()).getFileHandle(name, { create: true });
      await stream.pipeTo(await handle.createWritable());
      return handle;
    };
    const [picked] = document.querySelector('input').files;
    await db.import('picked', picked);
    await db.import('handle', await save('a.csv', picked.stream()));
    await db.import('url', new URL('picked.csv', location.href));
    await db.import('response', await fetch('picked.csv'));
    await db.attach('attached', await save('a.qtx', await db.export('picked')));
    for (const table of ['picked', 'handle', 'url', 'response', 'attached']) {
      check.same([table, await check.scalar(db, `select sum(id) from "${table}"`)], [table, 44_999_850_000]);
    }
    await save('a.qtx', await db.export('kept'));
    await check.refused(db.sql('select max(label) from attached'), 'changed', /a\.qtx/);
    await check.refused(db.import('t', new URL('file:///a.csv')), 'unsupported', /file: URL/);
  });
});

test('an abort cancels a stalled fetch', async (t) => {
  const hangUps = [];
  const handle = async (request, response) => {
    if (request.url !== '/stalled') return false;
    hangUps.push(new Promise((resolve) => response.on('close', resolve)));
    response.writeHead(request.headers.range ? 206 : 200, { 'content-type': 'text/csv' }).write('id\n1\n');
    await page.evaluate(() => controller.abort('enough'));
    return true;
  };
  const page = await start(t, { handle });
  for (const method of ['import', 'attach']) {
    const reason = await page.evaluate((method) => {
      globalThis.controller = new AbortController();
      return check.failure(db[method]('t', new URL('/stalled', location.href), { signal: controller.signal }));
    }, method);
    assert.equal(reason, 'enough');
  }
  assert.equal((await Promise.all(hangUps)).length, 2);
  assert.deepEqual(await page.evaluate(() => db.tables()), ['kept']);
});

test('a reload in the middle of an import loses nothing that was finished', async (t) => {
  const page = await start(t);
  await page.evaluate(() => {
    const { stream } = check.stalledStream(check.numbersCsv(2_000_000));
    return new Promise((onProgress) => db.import('kept', stream, { replace: true, onProgress }));
  });
  await reopen(page);
  assert.deepEqual(await keptRows(page), [{ id: 7 }]);
});

// In a private window, Chromium's write() returns an error number instead of throwing.
for (const incognito of [false, true]) {
  test(`a full quota fails the write and takes it back${incognito ? ', in a private window' : ''}`, async (t) => {
    const context = incognito ? await browser.context.browser().newContext() : browser.context;
    const page = await start(t, { context });
    const origin = new URL(page.url()).origin;
    const devtools = await context.newCDPSession(page);
    await page.evaluate(() => db.close());
    const { usage } = await devtools.send('Storage.getUsageAndQuota', { origin });
    await devtools.send('Storage.overrideQuotaForOrigin', { origin, quotaSize: usage + 2_000_000 });
    await page.evaluate(async () => {
      globalThis.db = await quern.open({ threads: 2 });
      const sizes = async () => (await storedFiles()).map(({ size }) => size);
      const before = await sizes();
      await check.refused(
        db.import('kept', new Blob([check.numbersCsv(1_500_000)]), { replace: true }),
        'quota',
        /full/,
      );
      check.same(await sizes(), before);
      await db.import('small', [{ id: 1 }]);
    });
    await reopen(page);
    assert.deepEqual(await keptRows(page), [{ id: 7 }]);
  });
}

for (const damage of ['truncated', 'altered']) {
  test(`a stored file that was ${damage} is reported, and can be dropped`, async (t) => {
    const page = await start(t);
    await page.evaluate(async (damage) => {
      await db.import('t', new Blob([check.numbersCsv(100_000)]));
      await db.close();
      const [{ handle, size }] = await storedFiles();
      const file = await handle.createWritable({ keepExistingData: true });
      await file.write(
        damage === 'truncated'
          ? { type: 'truncate', size: size >> 1 }
          : { type: 'write', position: size >> 1, data: 'damage' },
      );
      await file.close();
      globalThis.db = await quern.open();
      await check.refused(db.sql('from t'), 'corrupt', /./);
      await db.table('t').drop();
    }, damage);
    assert.deepEqual(await keptRows(page), [{ id: 7 }]);
  });
}

for (const isolated of [true, false]) {
  test(`after a trap the ${isolated ? 'threaded' : 'single'} engine restarts with its attachments`, async (t) => {
    const page = await start(t, { isolated });
    await page.evaluate(async () => db.attach('copy', await new Response(await db.export('kept')).blob()));
    // The engine reads the clock in every call, so this traps in the midst of its code.
    await page.workers()[0].evaluate(() => {
      performance.now = () => {
        throw new WebAssembly.RuntimeError('unreachable');
      };
    });
    await page.evaluate(async () => {
      const calls = [db.sql('from kept'), db.import('t', [{ id: 1 }])];
      await Promise.all(calls.map((call) => check.refused(call, 'internal', /started again/)));
      check.same(await check.rowsOf(db, 'from copy'), [{ id: 7 }]);
    });
    assert.deepEqual(await keptRows(page), [{ id: 7 }]);
  });
}

test('a trap on a pool thread restarts the engine', async (t) => {
  // The second worker to load is the pool's first thread. It gets an engine that traps as the thread starts work.
  const sabotage = `const instantiate = WebAssembly.instantiate;
    WebAssembly.instantiate = async (module, imports) => {
      const { exports } = await instantiate(module, imports);
      const wbg_rayon_start_worker = () => { throw new WebAssembly.RuntimeError('unreachable'); };
      return { module, instance: { exports: { ...exports, wbg_rayon_start_worker } } };
    };`;
  let loads = 0;
  const handle = (request, response) => {
    if (!request.url.endsWith('worker.js') || ++loads !== 2) return false;
    return sendWithPrelude(app, request, response, sabotage);
  };
  const server = await serve({ mounts: { '/': app.folder }, isolated: true, handle });
  const page = await openPage(browser.context, `${server.url}/plain.html`);
  t.after(() => page.close().finally(server.close));
  await page.evaluate(async () => {
    const db = await quern.open({ threads: 2 });
    await check.refused(db.import('t', check.stalledStream('id').stream), 'internal', /started again/);
    await db.import('t', new Blob([check.numbersCsv(300_000)]));
    check.same([db.info.threads, await check.scalar(db, 'select count(distinct id) from t')], [2, 300_000]);
  });
});

test('a worker that one huge query has grown is replaced once it is idle', async (t) => {
  const page = await start(t);
  const grown = await page.evaluate(async () => {
    await db.import('t', { id: new Int32Array(2_000_000) });
    await db.sql("select repeat('x', 230) || id from t");
    return (await db.usage()).memory;
  });
  await page.workers()[0].waitForEvent('close', { timeout: 60_000 });
  assert.ok((await page.evaluate(() => db.usage())).memory < grown / 5);
  assert.deepEqual(await keptRows(page), [{ id: 7 }]);
});
