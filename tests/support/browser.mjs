import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { CHROMIUM_FLAGS, findChromium } from '../../scripts/chromium.mjs';

/**
 * Starts headless Chromium and resolves to `{ context, close }`. Other options go to Playwright.
 *
 * The profile is persistent, because OPFS in an incognito context lives in memory and is far slower. It is a
 * temporary folder, removed by `close`, unless `profile` names one.
 */
export async function launch({ profile, args = [], ...options } = {}) {
  const folder = profile ?? (await mkdtemp(join(tmpdir(), 'quern-profile-')));
  const context = await chromium.launchPersistentContext(folder, {
    executablePath: findChromium(),
    headless: true,
    args: [...CHROMIUM_FLAGS, ...args],
    ...options,
  });
  return {
    context,
    async close() {
      await context.close();
      if (!profile) await rm(folder, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}
