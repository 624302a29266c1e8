// The dashboard and the tour.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { DESKTOP, PHONE, visit } from './visitor.mjs';

async function drag({ page }, chart, from, to) {
  const { x, y, width } = await page.locator('.track').nth(chart).boundingBox();
  await page.mouse.move(x + from * width, y + 20);
  await page.mouse.down();
  await page.mouse.move(x + to * width, y + 20, { steps: 5 });
  await page.mouse.up();
}

async function total(user) {
  await user.page.locator('#board-summary output:not([aria-busy=true])').waitFor();
  return Number((await user.text('#board-summary b')).replace(/\D/g, ''));
}

test('dragging across a chart filters the others, to the counts that SQL gives', async (t) => {
  const user = await visit(t);
  await user.click('Dashboard', 'tab');
  await user.look('dashboard-empty');
  await user.click('336,776 flights');
  await user.ends(/^Imported/);
  assert.equal(await total(user), 336_776);
  await drag(user, 1, 10.5 / 40, 1.1);
  await user.page.getByLabel('Month: to').press('ArrowLeft');
  assert.deepEqual(await user.texts('figcaption .note'), ['', 'from 30', '', '', 'under 12']);
  const chosen = await total(user);
  await user.look('dashboard');
  await user.click('SQL', 'tab');
  const late = 'from nyc_flights where dep_delay >= 30 and month < 12';
  await user.run(
    `select hour, count(*) as n, (select count(*) ${late}) ${late} group by 1 order by 2 desc limit 1`,
    /^1 row/,
  );
  const [[hour, most, all]] = await user.rows();
  assert.equal(chosen, Number(all));
  await user.click('Dashboard', 'tab');
  await user.page
    .getByRole('img', { name: `tallest bar is at ${hour}, with ${Number(most).toLocaleString('en')}` })
    .waitFor();
  // Bars that were moved stand where a new chart would put them.
  const heights = () =>
    user.page.$$eval('.plot rect', (bars) => bars.map((bar) => Math.round(bar.height.baseVal.value)));
  await user.page.getByLabel('Month: to').press('ArrowLeft');
  await total(user);
  const moved = await heights();
  await user.page.setViewportSize(PHONE);
  await user.look('dashboard-phone');
  assert.deepEqual(await heights(), moved);
  await user.page.setViewportSize(DESKTOP);

  await user.click('10 million generated rides');
  await user.ends(/^Generated 10,000,000 rows/);
  await drag(user, 3, 0.3, 0.6);
  assert.ok((await total(user)) < 10_000_000);
  await user.page.emulateMedia({ colorScheme: 'dark' });
  await user.look('dashboard-rides');
  await user.click('Clear Fare, dollars');
  assert.equal(await total(user), 10_000_000);
});

test('the tour measures each technique on and off, with the same answers', async (t) => {
  const user = await visit(t);
  await user.page.getByRole('tab', { name: 'SQL' }).press('End');
  await user.look('tour-empty');
  await user.click('Measure all');
  await user.ends(/^Measured 7 techniques$/);
  await user.look('tour');
  const outcomes = await user.page.locator('.outcome').allInnerTexts();
  for (const outcome of outcomes) assert.match(outcome, /times as fast, and the same [1-9]\d* rows?|has one thread/);
  // The work that is saved, unlike the time, is the same on every machine.
  for (const step of [0, 1, 2, 3]) {
    const [on, off] = outcomes[step].match(/[\d,]+(?= rows? seen)/g).map((rows) => Number(rows.replaceAll(',', '')));
    assert.ok(on * 10 < off, outcomes[step]);
  }
  assert.match(outcomes[6], /On.* kB for the query.*Off.*all [\d.]+ MB/s);
  await user.page.setViewportSize(PHONE);
  await user.look('tour-phone');
});
