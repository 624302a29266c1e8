import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import { open } from 'quern';
import { ROOT } from '../../scripts/shell.mjs';
import { numbersCsv, refused } from '../support/scenarios/check.mjs';

const ROWS = 1_000_000;
const csv = new Blob([numbersCsv(ROWS)]);

/** A closed database whose table `t` has a key and a hash index. */
async function prepare(t) {
  const name = mkdtempSync(join(tmpdir(), 'quern-'));
  t.after(() => rmSync(name, { recursive: true }));
  const db = await open({ name });
  await db.import('t', csv, { key: 'id' });
  await db.table('t').createIndex('by_hash', { on: 'label', kind: 'hash' });
  const [description, row] = [await db.table('t').describe(), await db.table('t').find(654_321)];
  await db.close();
  return { name, description, row };
}

async function expectFound(db, row, index) {
  const query = ['from t where label = ?', [row.label], { indexes: 'always' }];
  assert.deepEqual((await db.sql(...query)).rows(), [row]);
  assert.match(await db.explain(...query), new RegExp(`Index ${index} gave`));
}

test('a process killed while it builds an index leaves the table as it was', async (t) => {
  const { name, description, row } = await prepare(t);
  const [file] = readdirSync(name)
    .map((file) => join(name, file))
    .filter((file) => statSync(file).size === description.bytes);
  const script = `import { open } from 'quern';
    const db = await open({ name: process.argv[1], threads: 1 });
    await db.table('t').createIndex('by_text', { on: 'label', kind: 'text' });`;
  const child = spawn(process.execPath, ['--input-type=module', '-e', script, name], { cwd: ROOT, stdio: 'inherit' });
  const exit = once(child, 'exit');
  while (child.exitCode === null && statSync(file).size === description.bytes) await setImmediate();
  child.kill('SIGKILL');
  assert.deepEqual(await exit, [null, 'SIGKILL']);

  let db = await open({ name });
  assert.deepEqual(await db.table('t').describe(), description);
  await expectFound(db, row, 'by_hash');
  await db.table('t').createIndex('by_text', { on: 'label', kind: 'text' });
  await db.table('t').dropIndex('by_hash');
  await db.close();

  db = await open({ name, readOnly: true });
  await expectFound(db, row, 'by_text');
  await refused(db.table('t').dropIndex('by_text'), 'read_only', /readOnly/);
  await db.close();
});

test('a preload counts against memoryLimit, and stays while other pages come and go', async (t) => {
  const { name, description, row } = await prepare(t);
  const indexBytes = description.indexes[0].bytes;
  const db = await open({ name, memoryLimit: description.bytes - 1_000_000 });
  t.after(() => db.close());
  const table = db.table('t');
  const { bytes } = await table.preload({ index: 'by_hash', level: 'all' });
  assert.ok(bytes >= indexBytes && bytes < 1.2 * indexBytes, `${bytes} bytes are held for ${indexBytes}`);
  await refused(table.preload({ level: 'all' }), 'memory', /preload.*memoryLimit/);
  await expectFound(db, row, 'by_hash');

  await table.preload({ index: 'by_hash', level: 'none' });
  await table.preload({ level: 'all' });
  await expectFound(db, row, 'by_hash');
  assert.equal((await table.findMany([1, 500_000, ROWS - 1])).stats.bytesRead, 0);
});
