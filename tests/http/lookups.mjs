// Look-ups in an attached file, by its key, by the indexes that it carries, and by one built in memory.

import assert from 'node:assert/strict';
import { open } from 'quern';
import { sendRange } from './host.mjs';

const ROWS = 1_000_000;

const scrambled = (id, factor) => Math.imul(id + 1, factor) >>> 0;
const rowOf = (id) => ({
  id,
  serial: scrambled(id, 2654435761),
  owner: scrambled(id, 40503) % 250_000,
  tag: id % 5000 === 17 ? `tagged-${id}-x` : null,
});

async function makeFile() {
  const db = await open({ storage: 'memory' });
  await db.import(
    't',
    Array.from({ length: ROWS }, (_, id) => rowOf(id)),
    { key: 'id' },
  );
  await db.table('t').createIndex('by_serial', { on: 'serial' });
  await db.table('t').createIndex('by_tag', { on: 'tag', kind: 'text' });
  const bytes = Buffer.from(await new Response(await db.export('t')).arrayBuffer());
  await db.close();
  return bytes;
}

export const indexedFile = await makeFile();

const bySerial = (id) => `from t where serial = ${rowOf(id).serial}`;

export async function expectLookups(call) {
  assert.deepEqual(await call('table', 'find', 123_456), rowOf(123_456));
  assert.deepEqual((await call('sql', bySerial(765_432))).rows, [rowOf(765_432)]);
  assert.deepEqual((await call('sql', "from t where tag ilike '%D-505017-%'")).rows, [rowOf(505_017)]);

  await call('table', 'createIndex', 'by_owner', { on: 'owner', kind: 'hash' });
  const { owner } = rowOf(42);
  const owned = Array.from({ length: ROWS }, (_, id) => id).filter((id) => rowOf(id).owner === owner);
  assert.deepEqual((await call('sql', `from t where owner = ${owner}`)).rows, owned.map(rowOf));
  assert.match(await call('explain', `from t where owner = ${owner}`), /Index by_owner gave/);
}

async function attach({ call, host, url }) {
  host.answer = (request, response) => sendRange(request, response, indexedFile);
  await call('attach', url);
}

function expectTraffic(host, requests, bytes) {
  const traffic = `${host.requests.length} requests for ${host.sentBytes} bytes`;
  assert.ok(host.requests.length <= requests && host.sentBytes <= bytes, traffic);
}

export const LOOKUP_SCENARIOS = {
  async 'a cold look-up by key reads a few pages'(given) {
    await attach(given);
    assert.deepEqual(await given.call('table', 'find', 654_321), rowOf(654_321));
    expectTraffic(given.host, 10, 400_000);
  },

  async 'a cold look-up through a stored index reads a few pages'(given) {
    await attach(given);
    assert.deepEqual((await given.call('sql', bySerial(654_321))).rows, [rowOf(654_321)]);
    expectTraffic(given.host, 14, 1_000_000);
  },

  async 'a URL is searched by its indexes, and by one built in memory'(given) {
    await attach(given);
    await expectLookups(given.call);
  },
};
