// Attached files, from hosts that behave well and badly: in Chromium, from the page's origin and another, and in Node.

import assert from 'node:assert/strict';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import * as quern from 'quern';
import { ROOT } from '../../scripts/shell.mjs';
import { launch } from '../support/browser.mjs';
import { serve } from '../support/server.mjs';
import { makeCalls } from './calls.mjs';
import { FILTERED, makeFile, WIDE } from './fixtures.mjs';
import { Host } from './host.mjs';
import { expectLookups, indexedFile, LOOKUP_SCENARIOS } from './lookups.mjs';
import { CROSS_ORIGIN_SCENARIOS, SCENARIOS } from './scenarios.mjs';

const TIMEOUT = { timeout: 60_000 };

const [file, otherFile] = [await makeFile(1), await makeFile(2)];

/** Each test has a path and a host of its own, so that no cache or late request carries over. */
const hosts = new Map();
async function handle(request, response) {
  await hosts.get(request.url)?.handle(request, response);
  return hosts.has(request.url);
}
const mounts = { '/': join(ROOT, 'tests/http'), '/dist/': join(ROOT, 'dist') };

/** Runs `scenario` on a new database, which `transport` reaches, with a new host at `origin`. */
async function play(scenario, transport, origin) {
  const call = async (name, ...args) => {
    const { value, error } = await transport(name, args);
    if (error) throw Object.assign(new Error(error.message), error);
    return value;
  };
  const expectAnswers = async (expected, queries = [FILTERED, WIDE]) => {
    for (const sql of queries) assert.deepEqual((await call('sql', sql)).rows, expected.answers[sql]);
  };
  const path = `/${hosts.size}/t.qtx`;
  const host = new Host();
  hosts.set(path, host);
  await call('open');
  try {
    await scenario({ call, expectAnswers, host, url: origin + path, file, otherFile });
    // Whatever went wrong, the database still works.
    assert.deepEqual((await call('sql', 'select 1 + 1 as two')).rows, [{ two: 2 }]);
  } finally {
    await call('close');
  }
}

describe('in Node', () => {
  let server;
  before(async () => {
    server = await serve({ handle });
  });
  after(() => server.close());

  for (const [name, scenario] of Object.entries({ ...SCENARIOS, ...LOOKUP_SCENARIOS })) {
    test(name, TIMEOUT, () => play(scenario, makeCalls(quern), server.url));
  }
});

for (const { title, isolated, crossOrigin } of [
  { title: 'in Chromium, with threads, from another origin', isolated: true, crossOrigin: true },
  { title: 'in Chromium, on one thread, from the same origin', isolated: false, crossOrigin: false },
]) {
  describe(title, () => {
    let browser, page, home, away, folder;
    const transport = (...call) => page.evaluate(([name, args]) => window.call(name, args), call);

    before(async () => {
      [home, away] = [await serve({ mounts, isolated, handle }), await serve({ handle })];
      folder = await mkdtemp(join(tmpdir(), 'quern-picked-'));
      browser = await launch();
      page = await browser.context.newPage();
      await page.goto(`${home.url}/`);
    }, TIMEOUT);
    after(async () => {
      await browser.close();
      await Promise.all([home.close(), away.close(), rm(folder, { recursive: true })]);
    });

    for (const [name, scenario] of Object.entries({
      ...SCENARIOS,
      ...LOOKUP_SCENARIOS,
      ...(crossOrigin && CROSS_ORIGIN_SCENARIOS),
    })) {
      test(name, TIMEOUT, () => play(scenario, transport, (crossOrigin ? away : home).url));
    }

    /** Like `test`, with `bytes` in a file on disk that the user has picked. */
    function testPicked(name, bytes, scenario) {
      test(name, TIMEOUT, async () => {
        const path = join(await mkdtemp(join(folder, 'case-')), 'picked.qtx');
        await writeFile(path, bytes);
        await page.setInputFiles('input', path);
        await play((given) => scenario({ ...given, path }), transport, home.url);
      });
    }

    testPicked('a picked File is read in place', file.bytes, async ({ call, expectAnswers }) => {
      await call('attachPicked');
      assert.ok((await call('sql', FILTERED)).stats.bytesRead < file.bytes.length / 3);
      await expectAnswers(file);
    });

    testPicked(
      'a picked File is searched by its indexes, and by one built in memory',
      indexedFile,
      async ({ call }) => {
        await call('attachPicked');
        await expectLookups(call);
      },
    );

    testPicked('a picked File that is then rewritten is reported', file.bytes, async ({ call, path }) => {
      await call('attachPicked');
      await writeFile(path, otherFile.bytes);
      await assert.rejects(call('sql', WIDE), { code: 'changed', file: 'picked.qtx' });
    });

    testPicked('a picked File that is cut short is refused', file.bytes.subarray(0, 1e6), ({ call }) =>
      assert.rejects(call('attachPicked'), { code: 'corrupt', message: /cut short/, file: 'picked.qtx' }),
    );
  });
}
