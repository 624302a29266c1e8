// The package as users get it: packed, installed outside the checkout, and loaded by a page.

import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ROOT } from '../../scripts/shell.mjs';

const npm = (cwd, ...args) => execFileSync('npm', args, { cwd, encoding: 'utf8', shell: process.platform === 'win32' });

/** Makes an application that depends on the tarball, or else on `address`, and returns `{ folder, tarball, remove }`. */
export function installApp(address) {
  const folder = mkdtempSync(join(tmpdir(), 'quern-app-'));
  const tarball = address ?? join(folder, npm(ROOT, 'pack', '--silent', '--pack-destination', folder).trim());
  writeFileSync(join(folder, 'package.json'), '{ "private": true, "type": "module" }');
  npm(folder, 'install', address ? '--prefer-offline' : '--offline', '--no-audit', '--no-fund', tarball);
  cpSync(join(ROOT, 'tests/package/app'), folder, { recursive: true });
  cpSync(join(ROOT, 'tests/support/scenarios'), join(folder, 'scenarios'), { recursive: true });
  return { folder, tarball, remove: () => rmSync(folder, { recursive: true, force: true }) };
}

/** Imports and queries a file in Node, and then by the command line. Gives what each printed. */
export function runMainJob({ folder }) {
  writeFileSync(join(folder, 'staff.csv'), 'city,pay\nOslo,10\nOslo,20\nReno,5\n');
  const script = `import { open } from 'quern';
    const db = await open();
    await db.import('staff', new URL('staff.csv', import.meta.url), { replace: true });
    console.log(...Object.values((await db.sql('select city, avg(pay) from staff group by 1 order by 2 desc')).rows()[0]).map(String));`;
  writeFileSync(join(folder, 'job.js'), script);
  return [
    execFileSync(process.execPath, ['job.js'], { cwd: folder, encoding: 'utf8' }),
    npm(
      folder,
      'exec',
      '--no',
      '--',
      'quern',
      'sql',
      "select count(*) n from 'staff.csv'",
      '--format',
      'csv',
    ).replaceAll('\r', ''),
  ];
}

/** Opens a page of the application, whose script sets the globals `quern`, `check` and `scenarios`. */
export async function openPage(context, url) {
  const page = await context.newPage();
  await page.goto(url);
  return page;
}
