// The storage scenarios in Firefox. Playwright cannot drive a stock Firefox, so the page reports to the server.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { test } from 'node:test';
import { findOnPath } from '../../scripts/shell.mjs';
import { installApp } from '../support/package.mjs';
import { serve } from '../support/server.mjs';

const firefox = process.env.FIREFOX || findOnPath('firefox') || findOnPath('firefox-esr');
const skip = !firefox && !process.env.CI && 'Firefox was not found on PATH; set FIREFOX to its full path';

/** Keeps Firefox's own services off the network: it looks up no names, and the page has none. */
const OFFLINE = {
  'network.dns.disabled': true,
  'network.proxy.type': 0,
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
};

test('the storage scenarios hold in Firefox', { skip }, async (t) => {
  const app = installApp();
  let report;
  const reported = new Promise((resolve) => (report = resolve));
  const handle = async (request, response) => {
    if (request.url !== '/report') return false;
    report(await json(request));
    return Boolean(response.end());
  };
  const server = await serve({ mounts: { '/': app.folder }, isolated: true, handle });
  const profile = join(app.folder, 'profile');
  mkdirSync(profile);
  writeFileSync(
    join(profile, 'user.js'),
    Object.entries(OFFLINE)
      .map((entry) => `user_pref(${JSON.stringify(entry).slice(1, -1)});\n`)
      .join(''),
  );
  const args = ['--headless', '--no-remote', '--profile', profile, `${server.url}/firefox.html`];
  const browser = spawn(firefox, args, { stdio: 'ignore', env: { ...process.env, HOME: profile } });
  const closed = once(browser, 'close');
  t.after(async () => {
    browser.kill();
    await Promise.all([closed, server.close()]);
    app.remove();
  });
  const { passed, failures } = await Promise.race([reported, closed.then(() => assert.fail('Firefox ended early'))]);
  assert.deepEqual(failures, []);
  assert.ok(passed > 10);
});
