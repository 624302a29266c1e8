// The package as users get it: packed, installed outside the checkout, and loaded by a page.

import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ROOT } from '../../scripts/shell.mjs';

/** Makes an application that depends on the tarball, and returns `{ folder, remove }`. */
export function installApp() {
  const folder = mkdtempSync(join(tmpdir(), 'quern-app-'));
  const npm = (cwd, ...args) =>
    execFileSync('npm', args, { cwd, encoding: 'utf8', shell: process.platform === 'win32' });
  const tarball = npm(ROOT, 'pack', '--silent', '--pack-destination', folder).trim();
  writeFileSync(join(folder, 'package.json'), '{ "private": true, "type": "module" }');
  npm(folder, 'install', '--offline', '--no-audit', '--no-fund', `./${tarball}`);
  cpSync(join(ROOT, 'tests/package/app'), folder, { recursive: true });
  cpSync(join(ROOT, 'tests/support/scenarios'), join(folder, 'scenarios'), { recursive: true });
  return { folder, remove: () => rmSync(folder, { recursive: true, force: true }) };
}

/** Opens a page of the application, whose script sets the globals `quern`, `check` and `scenarios`. */
export async function openPage(context, url) {
  const page = await context.newPage();
  await page.goto(url);
  return page;
}
