// `npm run test:trino`. It is apart from the other tests because it installs and starts a Trino server.

import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { open } from 'quern';
import { trino } from 'quern/connectors';
import { run } from '../../scripts/shell.mjs';
import { CACHE } from '../../scripts/toolchain.mjs';
import { rowsOf, scalar } from '../support/scenarios/check.mjs';
import { checks, fill } from '../support/scenarios/connectors.mjs';
import { startTrino } from './servers.mjs';

const prefix = join(CACHE, 'trino');
if (!existsSync(prefix))
  run('micromamba', ['create', '-y', '-p', prefix, '--override-channels', '-c', 'conda-forge', 'trino-server']);

const [server, db] = [await startTrino(prefix), await open({ storage: 'memory' })];
after(() => db.close().finally(server.stop));
db.connect(
  'shop',
  trino({ url: `http://127.0.0.1:${server.port}`, user: 'quern', catalog: 'memory', schema: 'default' }),
);
const ask = (sql, options) => db.spl('=connect("shop").query@1(sql)', { params: { sql }, ...options });

test('the table is made', async () => {
  while (!(await ask('select count(*) from tpch.tiny.nation').catch(() => sleep(500))));
  await fill(db, { text: 'varchar', bytes: 'varbinary' });
});

for (const [title, check] of Object.entries(checks)) test(title, () => check(db));

test('a result of many pages comes whole, and dates are filtered there', async () => {
  const late = "shipdate >= date '1993-01-01'";
  const [count, length] = await ask(`select count(*), sum(length(comment)) from tpch.tiny.lineitem where ${late}`);
  const sql = `select count(*) count, sum(length(comment)) length from shop.tpch.tiny.lineitem where ${late}`;
  assert.deepEqual(await rowsOf(db, sql), [{ count, length }]);
  assert.match(await db.explain(sql), /where "shipdate" >= \(\?\)/);
  assert.equal(await scalar(db, 'select count(*) from shop.tpch.tiny.nation'), 25);
});

test('an abort cancels the query there', { timeout: 60_000 }, async () => {
  const endless = 'select count(distinct comment) from tpch.sf1000.lineitem';
  await assert.rejects(ask(endless, { signal: AbortSignal.timeout(1500) }), { name: 'TimeoutError' });
  const fate = `select error_code from system.runtime.queries where query = '${endless}'`;
  while ((await ask(fate)) !== 'USER_CANCELED') await sleep(100);
});
