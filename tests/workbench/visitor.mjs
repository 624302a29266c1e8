// Uses the built workbench in Chromium as a visitor would. With SCREENSHOTS set to a folder, it saves each state there.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before } from 'node:test';
import axe from 'axe-core';
import { ROOT } from '../../scripts/shell.mjs';
import { launch } from '../support/browser.mjs';
import { serve } from '../support/server.mjs';

export const [DESKTOP, PHONE] = [
  { width: 1280, height: 800 },
  { width: 390, height: 800 },
];

let browser;
before(async () => {
  browser = await launch({ viewport: DESKTOP });
  browser.context.setDefaultTimeout(60_000);
});
after(() => browser.close());

/** Opens the workbench from a sub-folder of a new server, whose origin has no tables yet. */
export async function visit(t, { isolated = true, handle, status = /^Open a file/ } = {}) {
  const server = await serve({ mounts: { '/demo/': join(ROOT, 'site') }, isolated, handle });
  const page = await browser.context.newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error));
  t.after(async () => {
    await page.close();
    await server.close();
    assert.deepEqual(faults, []);
  });

  const visitor = {
    page,
    text: (selector) => page.locator(selector).innerText(),
    texts: (selector) => page.locator(selector).allTextContents(),
    click: (name, role = 'button') => page.getByRole(role, { name, exact: true }).click(),
    sql: async () => (await visitor.texts('.cm-line')).join('\n'),
    /** The values in view, once the grid has been drawn. */
    async rows() {
      await page.locator('.grid-footer:not(:empty)').waitFor();
      return page.$$eval('.grid tbody tr', (rows) =>
        rows.map((row) => [...row.querySelectorAll('td')].map((cell) => cell.textContent)),
      );
    },
    async pick(name, contents) {
      await page.setInputFiles('#files', { name, mimeType: 'text/csv', buffer: Buffer.from(contents) });
      await visitor.previewed();
    },
    previewed: () => page.locator('#preview[open][aria-busy=false]').waitFor(),
    async choose(label, value) {
      await page.getByLabel(label, { exact: true }).selectOption(value);
      await visitor.previewed();
    },
    async import(status) {
      await page.evaluate(() => document.querySelector('#status').replaceChildren());
      await visitor.click('Import');
      await page.locator('#status:not(:empty)').waitFor();
      await visitor.ends(status);
    },
    /** Waits for the work in hand to end, and checks what the status line then says. */
    async ends(status) {
      await page.locator('#status[aria-busy=false]').waitFor();
      const said = await visitor.text('#status');
      assert.match(said, status, `${said}: ${await visitor.text('#error')}`);
    },
    async run(sql, status) {
      await page.locator('.cm-content').fill(sql);
      await page.keyboard.press('Control+Enter');
      await visitor.ends(status);
    },
    /** Checks a state's labels, roles and contrast, and that it is no wider than the window. */
    async look(name) {
      await page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn))));
      if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });
      if (await page.evaluate(() => !window.axe)) await page.evaluate(axe.source);
      // The list of completions is scrolled by the editor's own keys, which axe cannot know.
      const { violations } = await page.evaluate(() =>
        window.axe.run({ exclude: ['.cm-tooltip'] }, { runOnly: ['wcag2a', 'wcag2aa', 'wcag21a', 'wcag21aa'] }),
      );
      assert.deepEqual(
        violations.map(({ id, nodes }) => `${name}: ${id} at ${nodes[0].html}`),
        [],
      );
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is too wide`);
    },
  };
  await page.goto(`${server.url}/demo/`);
  await visitor.ends(status);
  return visitor;
}
