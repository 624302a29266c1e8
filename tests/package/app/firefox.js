import { deleteDatabase, open } from './node_modules/quern/dist/index.js';
import changes from './scenarios/changes.mjs';
import { same } from './scenarios/check.mjs';
import indexes from './scenarios/indexes.mjs';
import { checkLedger, createLedger, writeBatch } from './scenarios/ledger.mjs';

async function sharing(db, name) {
  await createLedger(db);
  const acknowledged = [];
  const holders = [db, await open({ name, threads: 1 })];
  const write = async (holder, index) => {
    for (let step = 0; step < 10; step++)
      await writeBatch(holder, 100 * index + step, (batch) => acknowledged.push(batch));
    await holder.close();
  };
  await Promise.all(holders.map(write));
  const reopened = await open({ name, threads: 2 });
  await checkLedger(reopened, acknowledged).finally(() => reopened.close());
  same(acknowledged.length, 20);
}

const report = { passed: 0, failures: [] };
for (const [name, scenario] of Object.entries({ ...changes, ...indexes, sharing })) {
  try {
    const db = await open({ name, threads: 2 });
    await scenario(db, name).finally(() => db.close());
    await deleteDatabase(name);
    report.passed++;
  } catch (error) {
    report.failures.push(`${name}: ${error}`);
  }
}
await fetch('/report', { method: 'POST', body: JSON.stringify(report) });
