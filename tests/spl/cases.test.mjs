import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { open } from 'quern';
import { startApp } from '../browser/app.mjs';
import { openPage } from '../support/package.mjs';
import { serve } from '../support/server.mjs';
import { parseCases, runCases } from './cases.mjs';

const read = (name) => readFileSync(join(import.meta.dirname, name), 'utf8');
const cases = parseCases(read('cases.jsonl'), read('own.txt'));
const { app, browser } = await startApp();

for (const options of [
  { storage: 'persistent', threads: 3 },
  { storage: 'memory', threads: 1 },
]) {
  test(`every script gives its value in Node, with ${options.storage} storage`, async (t) => {
    const name = mkdtempSync(join(tmpdir(), 'quern-'));
    const db = await open({ name, ...options });
    t.after(() => db.close().finally(() => rmSync(name, { recursive: true })));
    assert.ok(cases.length > 600);
    assert.equal((await runCases(db, cases)).join('\n'), '');
  });
}

for (const isolated of [true, false]) {
  test(`every script gives its value in Chromium, ${isolated ? 'with' : 'without'} threads`, async (t) => {
    const server = await serve({ mounts: { '/spl/': import.meta.dirname, '/': app.folder }, isolated });
    const page = await openPage(browser.context, `${server.url}/plain.html`);
    t.after(() => page.close().finally(server.close));
    const fetched = [];
    page.on('request', (request) => request.url().endsWith('-spl.wasm') && fetched.push(request.url()));
    await page.evaluate(async () => {
      globalThis.db = await quern.open({ threads: 2 });
      await db.import('t', new Blob([check.numbersCsv(100_000)]));
      await db.sql('select bucket, count(*) from t group by 1 order by 1');
      await db.table('t').drop();
    });
    assert.deepEqual(fetched, [], 'SQL does not need the module');
    const run = async (cases) => (await import('/spl/cases.mjs')).runCases(db, JSON.parse(cases));
    assert.deepEqual(await page.evaluate(run, JSON.stringify(cases)), []);
    assert.equal(fetched.length, 1);
  });
}
