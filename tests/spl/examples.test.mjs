// Each script in examples/ gives the value that is recorded for it. QUERN_REWRITE=1 records them anew.

import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { open } from 'quern';
import { ROOT } from '../../scripts/shell.mjs';

const [folder, recorded] = [join(ROOT, 'examples'), join(import.meta.dirname, 'examples.txt')];

test('the examples give their values, however often they run', async (t) => {
  const db = await open({ storage: 'memory' });
  t.after(() => db.close());
  const lines = [];
  for (const name of readdirSync(folder)
    .filter((name) => name.endsWith('.spl'))
    .sort()) {
    const run = () => db.spl(readFileSync(join(folder, name), 'utf8'));
    const value = await run();
    assert.deepEqual(await run(), value, name);
    lines.push(`${name} ${JSON.stringify(value)}\n`);
  }
  if (process.env.QUERN_REWRITE) writeFileSync(recorded, lines.join(''));
  assert.equal(lines.join(''), readFileSync(recorded, 'utf8'));
});
