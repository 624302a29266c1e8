import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after } from 'node:test';
import { open } from 'quern';
import { makeRand } from '../../bench/data/random.mjs';

/** A database that lasts until the tests of the calling file are over. */
export async function memoryDatabase(options) {
  const db = await open({ storage: 'memory', threads: 2, ...options });
  after(() => db.close());
  return db;
}

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'quern-formats-'));
  after(() => rmSync(folder, { recursive: true }));
  return folder;
}

export const fixture = (name) => new File([readFileSync(join(import.meta.dirname, 'files', name))], name);

export const exported = async (db, what, options) =>
  new Uint8Array(await new Response(await db.export(what, options)).arrayBuffer());

export const typesOf = ({ columns }) => Object.fromEntries(columns.map(({ name, type }) => [name, type]));

/** Imports in place of the table `t`, and gives its types and rows. */
export async function read(db, source, options) {
  const imported = await db.import('t', typeof source === 'string' ? new Blob([source]) : source, {
    replace: true,
    ...options,
  });
  return { types: typesOf(imported), rows: (await db.sql('from t')).rows(), skipped: imported.skipped };
}

/** Each cut or altered copy of `whole` must import, or fail with an error that names the file and is no fault. */
export async function survivesDamage(db, whole, rounds, also = () => {}) {
  const below = makeRand(whole.length);
  let refusals = 0;
  for (let round = 0; round < rounds; round++) {
    const bytes = whole.slice(0, round % 5 ? whole.length : 1 + below(whole.length));
    for (let count = round % 5; count > 0; count--) bytes[below(bytes.length)] = [0, 127, 255, below(256)][below(4)];
    const file = new File([bytes], 'bad.file');
    const attempt = async () => {
      await db.import('damaged', file, { replace: true });
      await db.sql('from damaged');
    };
    for (const work of [attempt, () => also(file)]) {
      await Promise.resolve(work()).catch((error) => {
        assert.ok(
          error.code !== 'internal' && error.file === 'bad.file',
          `round ${round}: ${error.code} ${error.message}`,
        );
        refusals++;
      });
    }
  }
  assert.ok(refusals > rounds / 5, `${refusals} refusals`);
}
