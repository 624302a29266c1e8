// The ways in for data, and the side bar.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { visit } from './visitor.mjs';

test('without isolation, files are picked, dropped and deleted, and their text stays text', async (t) => {
  const user = await visit(t, { isolated: false });
  await user.look('empty');
  assert.equal(await user.text('#engine'), '1 thread');
  await user.pick('2024 Notes.csv', 'id,"<i>a ""b""</i>"\n1,<img src=x>\n2,\n');
  assert.equal(await user.page.locator('#preview :is(i, img)').count(), 0);
  await user.import(/^Imported 2 rows as t_2024_notes/);
  assert.deepEqual(await user.rows(), [
    ['1', '<img src=x>'],
    ['2', 'null'],
  ]);
  await user.click('Commonest <i>a "b"</i>');
  await user.ends(/^2 rows/);
  await user.click('Chart', 'tab');
  await user.page.locator('.chart svg').getByText('<img src=x>').waitFor();
  await user.click('Plan', 'tab');
  await user.ends(/^Timed the plan/);
  await user.page.locator('.columns[aria-busy=false]').waitFor();
  assert.deepEqual(await user.texts('.columns li > small'), ['no nulls; 1 to 2', '1 null; often <img src=x>']);
  assert.equal(await user.page.locator(':is(main, aside) :is(i:not(:empty), img)').count(), 0);

  const dataTransfer = await user.page.evaluateHandle(() => {
    const transfer = new DataTransfer();
    transfer.items.add(new File(['a\tb\n7\t8\n'], '2024 notes.tsv'));
    return transfer;
  });
  await user.page.dispatchEvent('.cm-content', 'dragover', { dataTransfer });
  await user.look('dropping');
  await user.page.dispatchEvent('.cm-content', 'drop', { dataTransfer });
  await user.previewed();
  await user.import(/^Imported 1 row as t_2024_notes_2/);
  assert.deepEqual(await user.rows(), [['7', '8']]);

  user.page.once('dialog', (dialog) => dialog.accept());
  await user.click('Delete');
  await user.ends(/^Deleted t_2024_notes_2$/);
  await user.page.reload();
  await user.ends(/^Ready$/);
  assert.match(await user.text('#tables summary'), /^t_2024_notes 2 rows/);
  assert.match(await user.text('#storage'), /^\d+ kB kept in this browser/);
});

test('a preview shows what was inferred or why it failed, and can be corrected', async (t) => {
  const user = await visit(t);
  await user.pick(
    'shop.csv',
    Buffer.from('code;day;price;town\n12;3/4/2024;1,5;Orléans\n7;5/6/2024;2,25;Nîmes\n', 'latin1'),
  );
  assert.match(await user.text('#preview-error'), /line 2.*encoding/s);
  await user.look('preview-failed');
  await user.choose('Encoding', 'windows-1252');
  assert.match(await user.text('#preview-error'), /dateFormat/);
  await user.page.getByLabel('Date format').fill('DD/MM/YYYY');
  await user.page.keyboard.press('Tab');
  await user.previewed();
  assert.equal(await user.text('#preview-summary'), 'CSV, 4 columns, 2 rows.');
  await user.choose('Type of town', 'integer');
  assert.match(await user.text('#preview-error'), /Orléans/);
  await user.choose('Type of town', '');
  await user.choose('Type of code', 'text');
  await user.choose('Store in order of', 'town');
  await user.look('preview');
  await user.import(/^Imported 2 rows as shop/);
  assert.deepEqual(await user.rows(), [
    ['7', '2024-06-05', '2.25', 'Nîmes'],
    ['12', '2024-04-03', '1.5', 'Orléans'],
  ]);
  assert.deepEqual(await user.texts('.grid thead small'), ['', 'text', 'date', 'double', 'text']);

  // A fault that the preview cannot see brings it back.
  await user.pick('ragged.csv', `a,b\n${'1,2\n'.repeat(400_000)}3,4,5\n`);
  assert.equal(await user.text('#preview-error'), '');
  await user.import(/^Failed$/);
  await user.previewed();
  assert.match(await user.text('#preview-error'), /line 400,?002/);
  await user.choose('Bad lines', 'skip');
  await user.page.getByLabel('Table name').fill('shop');
  await user.import(/^Failed$/);
  await user.previewed();
  await user.page.getByLabel('Table name').fill('ragged');
  await user.import(/^Imported 400,000 rows as ragged .* 1 line left out/);

  await user.pick('unwanted.csv', 'a\n1\n');
  await user.page.keyboard.press('Escape');
  await user.run('show tables', /^2 rows/);
});

test('an address is imported or read in place, and a stalled one can be cancelled', async (t) => {
  let isStalled = false;
  const user = await visit(t, { handle: ({ url }) => isStalled && url.endsWith('.gz') });
  const fetchFile = async (file) => {
    await user.page.getByLabel('Address of a file').fill(new URL(file, user.page.url()).href);
    await user.page.keyboard.press('Enter');
  };
  await fetchFile('flights.qtx');
  await user.page.getByText('Reading 336,776 rows in place as flights').waitFor();
  await user.click('Close');
  await user.ends(/^Closed flights$/);

  await fetchFile('missing.csv');
  await user.previewed();
  assert.match(await user.text('#preview-error'), /404/);
  await user.page.keyboard.press('Escape');

  await fetchFile('flights.csv.gz');
  await user.previewed();
  await user.look('preview-wide');
  isStalled = true;
  await user.click('Import');
  await user.page.locator('progress').waitFor();
  await user.look('busy');
  await user.page.locator('#cancel').click();
  await user.ends(/^Cancelled$/);
  assert.equal(await user.text('#tables'), 'None yet.');
});

test('an import shows its progress, and Esc cancels it, leaving no table', async (t) => {
  const user = await visit(t);
  await user.page.evaluate(() => {
    const block = new Blob([Array.from({ length: 1e5 }, (_, i) => `${i},row ${i}\n`).join('')]);
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File(['id,label\n', ...Array(200).fill(block)], 'long.csv'));
    document.dispatchEvent(new DragEvent('drop', { dataTransfer }));
    // The page itself presses Esc at the first sign of progress, so the test does not race the import.
    const bar = document.querySelector('progress');
    new MutationObserver((_, observer) => {
      if (!(bar.position > 0)) return;
      observer.disconnect();
      window.seen = { position: bar.position, status: document.querySelector('#status').textContent };
      document.dispatchEvent(new KeyboardEvent('keydown', { key: 'Escape' }));
    }).observe(bar, { attributes: true });
  });
  await user.previewed();
  await user.import(/^Cancelled$/);
  const seen = await user.page.evaluate(() => window.seen);
  assert.ok(seen.position < 1, `the bar stood at ${seen.position}`);
  assert.match(seen.status, /^Importing long: [\d,]+ rows$/);
  await user.run('select * from long', /^Failed$/);
  await user.run('', /^1 row in/);
});

test('a page whose engine is missing says so', async (t) => {
  const handle = ({ url }, response) => url.endsWith('.wasm') && Boolean(response.writeHead(404).end());
  const user = await visit(t, { handle, status: /^Failed$/ });
  assert.match(await user.text('#error'), /could not load .*\.wasm/);
  await user.look('no-engine');
});
