// The databases that run in a page.

import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { ROOT } from '../../scripts/shell.mjs';
import { startApp } from '../browser/app.mjs';
import { openPage } from '../support/package.mjs';
import { checks } from '../support/scenarios/connectors.mjs';
import { serve } from '../support/server.mjs';

const { app, browser } = await startApp();

const CLIENTS = {
  async pglite() {
    const { PGlite } = await import('/clients/@electric-sql/pglite/dist/index.js');
    return { client: await PGlite.create(), types: { text: 'text', bytes: 'bytea' } };
  },
  async sqlite() {
    const { oo1 } = await (await import('/clients/@sqlite.org/sqlite-wasm/dist/index.mjs')).default();
    return { client: new oo1.DB(), types: { text: 'text', bytes: 'blob' } };
  },
};

for (const [name, makeClient] of Object.entries(CLIENTS)) {
  describe(`${name} in Chromium`, () => {
    let server, page;
    before(async () => {
      server = await serve({ mounts: { '/clients/': join(ROOT, 'node_modules'), '/': app.folder }, isolated: true });
      page = await openPage(browser.context, `${server.url}/plain.html`);
      const setUp = async ([{ client, types }, name]) => {
        const connectors = await import('/node_modules/quern/dist/connectors.js');
        globalThis.shared = await import('/scenarios/connectors.mjs');
        globalThis.db = await quern.open({ storage: 'memory' });
        db.connect('shop', connectors[name](client));
        await shared.fill(db, types);
      };
      await page.evaluate(setUp, [await page.evaluateHandle(makeClient), name]);
    });
    after(() => page.close().finally(server.close));

    for (const title of Object.keys(checks))
      test(title, () => page.evaluate((title) => shared.checks[title](db), title));
  });
}
