import assert from 'node:assert/strict';
import { existsSync, mkdtempSync, openAsBlob, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { deleteDatabase, open } from 'quern';
import { numbersCsv, refused, scalar } from '../support/scenarios/check.mjs';

function temporary(t) {
  const folder = mkdtempSync(join(tmpdir(), 'quern-'));
  t.after(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

test('files on disk import and attach, by URL and as a Blob', async (t) => {
  const folder = temporary(t);
  const [csv, qtx] = [join(folder, 'a b.csv'), join(folder, 'a.qtx')];
  writeFileSync(csv, numbersCsv(300_000));
  const db = await open({ storage: 'memory' });
  await db.import('a', pathToFileURL(csv));
  await db.import('b', await openAsBlob(csv));
  await writeFile(qtx, await db.export('a'));
  await db.attach('c', pathToFileURL(qtx));
  await db.attach('d', await openAsBlob(qtx));
  for (const table of 'abcd') assert.equal(await scalar(db, `select sum(id) from ${table}`), 44_999_850_000);
  for (const method of ['import', 'attach']) {
    await refused(db[method]('e', pathToFileURL(join(folder, 'missing'))), 'not_found', /missing/);
    await refused(db[method]('e', pathToFileURL(folder)), 'storage', /directory/);
  }
  await db.close();
});

test('a database touches only its own files', async (t) => {
  const name = temporary(t);
  const others = ['1.qtx', 'notes.txt', 'quern.md', 't.qtx'];
  for (const file of others) writeFileSync(join(name, file), 'mine');
  for (const table of ['t', '../t']) {
    const db = await open({ name });
    await db.import(table, [{ id: 1 }]);
    await db.close();
  }
  await deleteDatabase(name);
  assert.deepEqual(readdirSync(name).sort(), others);
});

test('reading or deleting a missing database creates nothing', async (t) => {
  const name = join(temporary(t), 'db');
  await refused(open({ name, readOnly: true }), 'not_found', /no database/);
  await deleteDatabase(name);
  assert.equal(existsSync(name), false);
  await (await open({ name })).close();
  await deleteDatabase(name);
  assert.equal(existsSync(name), false);
});
