// Uses the built demo in Chromium as a visitor would. With SCREENSHOTS set to a folder, it saves each state there.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { ROOT } from '../../scripts/shell.mjs';
import { launch } from '../support/browser.mjs';
import { serve } from '../support/server.mjs';

let browser;
before(async () => {
  browser = await launch({ viewport: { width: 1200, height: 760 } });
  browser.context.setDefaultTimeout(60_000);
});
after(() => browser.close());

/** Opens the demo from a sub-folder of a new server, whose origin has no tables yet. */
async function visit(t, { isolated = true, handle } = {}) {
  const server = await serve({ mounts: { '/demo/': join(ROOT, 'site') }, isolated, handle });
  const page = await browser.context.newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error));
  t.after(async () => {
    await page.close();
    await server.close();
    assert.deepEqual(faults, []);
  });

  const demo = {
    page,
    text: (selector) => page.locator(selector).innerText(),
    texts: (selector) => page.locator(selector).allTextContents(),
    click: (name) => page.getByRole('button', { name, exact: true }).click(),
    rows: () => page.$$eval('tbody tr', (rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent))),
    pick: (name, text) => page.setInputFiles('#files', { name, mimeType: 'text/csv', buffer: Buffer.from(text) }),
    /** Waits for the work in hand to end, and checks what the status line then says. */
    async ends(status) {
      await page.locator('#status[aria-busy=false]').waitFor();
      assert.match(await demo.text('#status'), status, `${await demo.text('#status')}: ${await demo.text('#error')}`);
    },
    async run(sql, status) {
      await page.fill('#sql', sql);
      await page.keyboard.press('Control+Enter');
      await demo.ends(status);
    },
    async shot(name) {
      if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });
    },
  };
  await page.goto(`${server.url}/demo/`);
  await demo.ends(/^Open a file/);
  return demo;
}

test('the sample goes in, answers every example, is paged, and is there after a reload', async (t) => {
  const demo = await visit(t);
  await demo.shot('empty');
  await demo.click('Load sample flights');
  await demo.ends(/^Imported 336,776 rows as flights in/);
  assert.equal((await demo.texts('#tables dt')).length, 19);

  for (const example of await demo.texts('#examples button')) {
    await demo.click(example);
    await demo.ends(/^[1-9][\d,]* rows in [\d.]+ m?s$/);
  }
  assert.equal(await demo.text('#shown'), 'Rows 1 to 100 of 336,776');
  assert.equal((await demo.rows()).length, 100);
  await demo.click('Next');
  assert.equal(await demo.text('#shown'), 'Rows 101 to 200 of 336,776');
  await demo.click('Last');
  assert.equal((await demo.rows()).length, 76);
  await demo.page.emulateMedia({ colorScheme: 'dark' });
  await demo.shot('dark');
  await demo.page.emulateMedia({ colorScheme: 'light' });
  await demo.click('Delays by airline');
  await demo.ends(/^16 rows/);
  await demo.shot('demo');

  const sql = 'select origin, count(*) from flights group by 1 order by 1';
  await demo.page.fill('#sql', sql);
  await demo.page.reload();
  await demo.ends(/^Ready$/);
  assert.equal(await demo.page.inputValue('#sql'), sql);
  await demo.click('Run');
  await demo.ends(/^3 rows/);
  assert.deepEqual(await demo.rows(), [
    ['EWR', '120835'],
    ['JFK', '111279'],
    ['LGA', '104662'],
  ]);
  await demo.page.setViewportSize({ width: 390, height: 800 });
  await demo.shot('narrow');
});

test('without isolation, files are picked, dropped and deleted, and their text stays text', async (t) => {
  const demo = await visit(t, { isolated: false });
  assert.match(await demo.text('#engine'), /^1 thread;/);
  await demo.pick('2024 Notes.csv', 'id,"<i>a ""b""</i>"\n1,<img src=x>\n2,\n');
  await demo.ends(/^Imported 2 rows as t_2024_notes/);
  assert.deepEqual(await demo.rows(), [
    ['1', '<img src=x>'],
    ['2', 'null'],
  ]);
  await demo.click('Commonest <i>a "b"</i>');
  await demo.ends(/^2 rows/);
  assert.equal(await demo.page.locator('main :is(i, img), aside :is(i, img)').count(), 0);

  const dataTransfer = await demo.page.evaluateHandle(() => {
    const transfer = new DataTransfer();
    transfer.items.add(new File(['a\tb\n7\t8\n'], '2024 notes.tsv'));
    return transfer;
  });
  await demo.page.dispatchEvent('main', 'dragover', { dataTransfer });
  await demo.shot('dropping');
  await demo.page.dispatchEvent('main', 'drop', { dataTransfer });
  await demo.ends(/^Imported 1 row as t_2024_notes_2/);
  assert.deepEqual(await demo.rows(), [['7', '8']]);
  await demo.shot('two-tables');

  demo.page.once('dialog', (dialog) => dialog.accept());
  await demo.click('Delete');
  await demo.ends(/^Deleted t_2024_notes_2$/);
  await demo.page.reload();
  await demo.ends(/^Ready$/);
  assert.match(await demo.text('#tables summary'), /^t_2024_notes 2 rows/);
});

test('errors show their place, and the next query works', async (t) => {
  const demo = await visit(t);
  await demo.pick('ragged.csv', 'a,b\n1,2\n3,4,5\n6,7\n');
  await demo.ends(/^Failed$/);
  assert.match(await demo.text('#error'), /At ragged\.csv, line 3/);
  assert.equal(await demo.text('#tables'), 'None yet.');

  await demo.pick('pay.csv', 'name,salary\nAda,10\n');
  await demo.ends(/^Imported/);
  await demo.run("select name,\n  '👍<b>', salery\nfrom pay", /^Failed$/);
  assert.match(await demo.text('#error'), /salary.*At line 2, column 11/s);
  assert.equal(await demo.text('#error mark'), 'salery');
  assert.equal(await demo.text('#error pre'), "  '👍<b>', salery");
  assert.deepEqual(await demo.rows(), []);
  await demo.shot('error');

  await demo.run('select salary as x, name as x from pay', /^1 row in/);
  assert.deepEqual(await demo.rows(), [['10', 'Ada']]);
  assert.equal(await demo.text('#error'), '');
  await demo.run('select * from pay where salary < 0', /^0 rows in/);
  assert.equal(await demo.text('#shown'), 'No rows');
});

test('an import shows its progress, and Esc cancels it, leaving no table', async (t) => {
  const demo = await visit(t);
  // The page itself presses Esc at the first sign of progress, so the test does not race the import.
  const seen = await demo.page.evaluate(() => {
    const bar = document.querySelector('progress');
    const block = new Blob([Array.from({ length: 1e5 }, (_, i) => `${i},row ${i}\n`).join('')]);
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File(['id,label\n', ...Array(200).fill(block)], 'long.csv'));
    document.dispatchEvent(new DragEvent('drop', { dataTransfer }));
    return new Promise((resolve) => {
      const observer = new MutationObserver(() => {
        if (!(bar.position > 0) && !bar.hidden) return;
        observer.disconnect();
        resolve({ position: bar.position, status: document.querySelector('#status').textContent });
        document.dispatchEvent(new KeyboardEvent('keydown', { key: 'Escape' }));
      });
      observer.observe(bar, { attributes: true });
    });
  });
  assert.ok(seen.position > 0 && seen.position < 1, `the bar stood at ${seen.position}`);
  assert.match(seen.status, /^Importing long\.csv: [\d,]+ rows$/);
  await demo.ends(/^Cancelled$/);
  await demo.run('select * from long', /^Failed$/);
  await demo.run('', /^1 row in/);
});

test('Cancel stops a download that has stalled', async (t) => {
  const demo = await visit(t, { handle: ({ url }) => url.endsWith('.gz') });
  await demo.click('Load sample flights');
  await demo.page.locator('progress').waitFor();
  await demo.shot('busy');
  await demo.click('Cancel');
  await demo.ends(/^Cancelled$/);
  assert.equal(await demo.page.locator('progress').isVisible(), false);
});
