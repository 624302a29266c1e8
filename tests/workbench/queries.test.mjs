// The two editors, and the views of a result.

import assert from 'node:assert/strict';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { DESKTOP, PHONE, visit } from './visitor.mjs';

async function exported(user) {
  const [download] = await Promise.all([user.page.waitForEvent('download'), user.click('Export')]);
  await user.ends(/^Saved result\.csv/);
  return text(await download.createReadStream());
}

test('the sample answers every example as rows, a chart, a plan and a file, and is there after a reload', async (t) => {
  const user = await visit(t);
  await user.click('Load sample flights');
  await user.ends(/^Imported 336,776 rows as nyc_flights in/);
  await user.page.locator('.columns[aria-busy=false]').waitFor();
  assert.equal((await user.texts('.columns li > small'))[5], '8,255 nulls; -43 to 1301');
  for (const example of await user.texts('#sql-examples button')) {
    await user.click(example);
    await user.ends(/^[1-9][\d,]* rows in [\d.]+ m?s$/);
  }
  await user.page.getByLabel('Colours').selectOption('dark');
  await user.look('dark');
  await user.page.getByLabel('Colours').selectOption('');

  await user.click('Delays by airline');
  await user.ends(/^16 rows/);
  await user.look('rows');
  await user.click('Chart', 'tab');
  await user.page.getByLabel('Up', { exact: true }).selectOption('mean_delay');
  assert.equal(await user.page.locator('.chart rect').count(), 16);
  await user.look('chart');
  await user.run('select time_hour::date as day, count(*) as n, origin from nyc_flights group by all', /^1,0\d\d rows/);
  await user.page.getByLabel('Colour', { exact: true }).selectOption('origin');
  await user.look('chart-lines');

  const sql = 'select origin, count(*) as n from nyc_flights where month = 7 group by 1 order by 1';
  await user.run(`create table once as select 1; ${sql}; -- the end`, /^3 rows/);
  await user.click('Plan', 'tab');
  await user.ends(/^Timed the plan$/);
  assert.match(await user.text('.plan'), /Scan nyc_flights.*29,425.*Skips \d+ of \d+ pages/s);
  await user.look('plan');
  assert.equal((await exported(user)).replaceAll('\r', ''), 'origin,n\nEWR,10475\nJFK,10023\nLGA,8927\n');

  await user.page.locator('.cm-content').fill(sql);
  await user.page.reload();
  await user.ends(/^Ready$/);
  assert.equal(await user.sql(), sql);
  await user.click('History');
  await user.look('history');
  await user.page.getByRole('button', { name: /^select hour/ }).click();
  await user.click('Run');
  await user.ends(/^19 rows/);
  await user.page.setViewportSize(PHONE);
  await user.look('phone');
});

test('the editor completes names, marks an error in its place, and runs a selection', async (t) => {
  const user = await visit(t);
  await user.run(`create table pay as select 'Ada' as name, 10 as "net salary"`, /^1 row/);
  await user.page.locator('#tables summary').waitFor();
  await user.page.locator('.cm-content').fill('');
  for (const [typed, offered] of [
    ['select net', 'net salary'],
    [' from pa', 'pay'],
  ]) {
    await user.page.keyboard.type(typed);
    await user.page.locator('li[aria-selected]', { hasText: offered }).waitFor();
    await user.look('completion');
    await user.page.keyboard.press('Tab');
  }
  assert.equal(await user.sql(), 'select "net salary" from pay');

  await user.run("select name,\n  '👍<b>', nmae\nfrom pay", /^Failed$/);
  assert.match(await user.text('#error'), /nmae.*line 2, column 11/s);
  assert.equal(await user.text('.cm-lintRange-error'), 'nmae');
  assert.equal(await user.page.locator('#result').isVisible(), false);
  await user.look('error');

  await user.page.keyboard.press('Control+End');
  await user.page.keyboard.press('Shift+Home');
  await user.page.keyboard.press('Control+Enter');
  await user.ends(/^1 row in/);
  assert.deepEqual(await user.rows(), [['Ada', '10']]);
  assert.equal(await user.text('#error'), '');
  await user.run('from pay where false', /^0 rows in/);
  assert.deepEqual(await user.rows(), []);
  await user.look('no-rows');
  await user.click('Chart', 'tab');
  await user.page.getByText('A chart needs some rows').waitFor();
});

test('the grid reaches every row of millions and every column of a thousand', async (t) => {
  const user = await visit(t);
  const firstValues = async () => (await user.rows()).map(([value]) => Number(value));
  const footer = (pattern) => user.page.locator('.grid-footer', { hasText: pattern }).waitFor();
  await user.run('select range as n from range(5000000)', /^5,000,000 rows/);
  await user.page.locator('.grid').hover();
  await user.page.mouse.wheel(0, 3 * 26);
  await footer(/^Rows 4 to/);
  assert.equal((await firstValues())[0], 3);
  await user.page.locator('.grid').evaluate((grid) => grid.scrollTo(0, grid.scrollHeight));
  await footer(/to 5,000,000 of/);
  assert.equal((await firstValues()).at(-1), 4_999_999);
  await user.page.locator('.grid').focus();
  for (const key of ['Control+Home', 'ArrowDown', 'Control+End', 'ArrowUp']) await user.page.keyboard.press(key);
  assert.equal(await user.text('#active-cell'), '4999998');
  await user.look('millions');

  await user.run(`select ${Array.from({ length: 1000 }, (_, at) => `${at} as c${at}`).join(', ')}`, /^1 row/);
  assert.ok((await user.rows())[0].length < 50);
  await user.page.locator('.grid').press('End');
  assert.equal(await user.text('#active-cell'), '999');
});

test('a script is pasted into cells, and each shows its value', async (t) => {
  const user = await visit(t);
  await user.click('SPL', 'tab');
  const examples = user.page.getByLabel('Example', { exact: true });
  for (const title of (await examples.locator('option').allTextContents()).slice(1)) {
    await examples.selectOption(title);
    await user.click('Run');
    await user.ends(/^(Done|[\d,]+ rows?) in/);
  }

  await user.click('Clear');
  await user.page.getByLabel('A1', { exact: true }).evaluate((input) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData('text/plain', '#n=500\r\n=n.new(~:id,"<b>"/~:label)\t=A1.sum(id)\r\n=A1.select(id<3)\r\n');
    input.dispatchEvent(new ClipboardEvent('paste', { clipboardData, cancelable: true }));
  });
  await user.click('Run');
  await user.ends(/^2 rows in/);
  assert.deepEqual(await user.rows(), [
    ['1', '<b>1'],
    ['2', '<b>2'],
  ]);
  assert.equal((await exported(user)).replaceAll('\r', ''), 'id,label\n1,<b>1\n2,<b>2\n');
  assert.equal((await user.texts('#cells button'))[1], '125250');
  await user.page.getByRole('button', { name: /^Value of A1: 500 members/ }).click();
  await user.ends(/^A1 is a .* of 500 members; here are the first 100$/);
  assert.equal(await user.page.locator('main b').count(), 0);
  await user.look('spl');

  await user.page.getByLabel('A2', { exact: true }).press('Enter');
  await user.page.keyboard.type('=A2.sum(idd)');
  await user.page.keyboard.press('Control+Enter');
  await user.ends(/^Failed$/);
  assert.equal(await user.page.locator('[aria-invalid=true]').getAttribute('name'), 'A3');
  assert.equal((await user.texts('#cells button')).length, 3);
  await user.look('spl-error');
  await user.page.setViewportSize(PHONE);
  await user.look('spl-phone');
  await user.page.setViewportSize(DESKTOP);
  await user.page.reload();
  await user.ends(/^Ready$/);
  assert.equal(await user.page.getByLabel('A3', { exact: true }).inputValue(), '=A2.sum(idd)');
});
