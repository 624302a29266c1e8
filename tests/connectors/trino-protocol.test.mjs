// What a real Trino does only under strain, played by a small server.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open } from 'quern';
import { trino } from 'quern/connectors';
import { refused } from '../support/scenarios/check.mjs';
import { serve } from '../support/server.mjs';

async function ask(t, answersAt) {
  const seen = [];
  const handle = (request, response) => {
    seen.push(`${request.method} ${request.url} ${request.headers.authorization}`);
    const [status, body, headers] = answers.shift();
    return Boolean(response.writeHead(status, headers).end(JSON.stringify(body)));
  };
  const [server, db] = [await serve({ handle }), await open({ storage: 'memory', threads: 1 })];
  const answers = answersAt(server.url);
  t.after(() => db.close().finally(server.close));
  db.connect('lake', trino({ url: server.url, user: 'ann', headers: { authorization: 'key' } }));
  return { value: await db.spl('=connect("lake").query@i("select n")'), seen };
}

const columns = [{ name: 'n', type: 'bigint' }];

test('a request that finds the server busy is sent again', async (t) => {
  const { value, seen } = await ask(t, (url) => [
    [503],
    [200, { nextUri: `${url}/1`, columns, data: [[1]] }],
    [429, undefined, { 'retry-after': '0' }],
    [502],
    [200, { columns, data: [[2]] }],
  ]);
  assert.deepEqual(value, [1, 2]);
  assert.deepEqual(seen, [...Array(2).fill('POST /v1/statement key'), ...Array(3).fill('GET /1 key')]);
});

test('any other status is an error, and headers never go to another origin', async (t) => {
  await refused(
    ask(t, () => [[401, 'who?']]),
    'connector',
    /lake.*401.*who/,
  );
  const other = await serve({ handle: () => assert.fail('it was asked') });
  t.after(other.close);
  await refused(
    ask(t, () => [[200, { nextUri: `${other.url}/1` }]]),
    'connector',
    /another origin/,
  );
});
