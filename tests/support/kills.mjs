// Closes and crashes tabs in mid-write while another tab reads and writes the same database.

import { setTimeout as sleep } from 'node:timers/promises';

/** Each tab numbers its batches from a multiple of this. */
const BATCHES_PER_TAB = 100_000;

/**
 * `url` is a page of the origin, and `modules` has the addresses of `quern` and of scenarios/ledger.mjs there. Throws if
 * a batch is lost or torn, and gives the number of those that were acknowledged.
 */
export async function killTabs(context, url, modules, kills) {
  const acknowledged = [];
  async function openTab() {
    const page = await context.newPage();
    await page.exposeFunction('acknowledge', (batch) => void acknowledged.push(batch));
    await page.goto(url);
    await page.evaluate(async (modules) => {
      globalThis.ledger = await import(modules.ledger);
      globalThis.db = await (await import(modules.quern)).open({ name: 'kills', threads: 2 });
    }, modules);
    return page;
  }

  const survivor = await openTab();
  await survivor.evaluate(() => ledger.createLedger(db));
  const work = async (batch) => {
    await survivor.evaluate((batch) => ledger.writeBatch(db, batch, acknowledge), batch);
    await survivor.evaluate((batches) => ledger.checkLedger(db, batches), acknowledged);
  };
  for (let kill = 0; kill < kills; kill++) {
    const victim = await openTab();
    await victim.evaluate(
      (first) =>
        new Promise((started, failed) => {
          const report = (batch) => acknowledge(batch).then(started);
          ledger.keepWriting(db, first, report).catch((error) => {
            globalThis.failure = error;
            failed(error);
          });
        }),
      (kill + 1) * BATCHES_PER_TAB + kill,
    );
    const ending = sleep((kill * 37) % 150).then(async () => {
      await victim.evaluate(() => globalThis.failure && Promise.reject(failure));
      if (kill % 2) {
        const crashed = victim.waitForEvent('crash');
        (await context.newCDPSession(victim)).send('Page.crash').catch(() => {});
        await crashed;
      }
      await victim.close();
    });
    await Promise.all([ending, work(2 * kill)]);
    await work(2 * kill + 1);
  }
  await survivor.close();
  const last = await openTab();
  await last.evaluate((batches) => ledger.checkLedger(db, batches), acknowledged);
  await last.close();
  return acknowledged.length;
}
