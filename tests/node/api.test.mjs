import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { open } from 'quern';
import { scenarios } from '../support/scenarios/index.mjs';

// West of Greenwich, a date that went through local time would be a day early.
process.env.TZ = 'America/Los_Angeles';

for (const options of [
  { storage: 'persistent', threads: 3 },
  { storage: 'memory', threads: 1 },
]) {
  describe(`${options.storage} storage, ${options.threads} threads`, () => {
    for (const [title, scenario] of Object.entries(scenarios)) {
      test(title, async (t) => {
        const name = mkdtempSync(join(tmpdir(), 'quern-'));
        t.after(() => rmSync(name, { recursive: true }));
        const db = await open({ name, ...options });
        await scenario(db).finally(() => db.close());
      });
    }
  });
}
