// Builds the workbench into site/, with the built package beside it. Any static host can serve that folder.

import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { build } from 'esbuild';
import { open } from 'quern';
import { bundledPackages, noticesOf } from '../scripts/notices.mjs';
import { ROOT, runPackage } from '../scripts/shell.mjs';

const SITE = join(ROOT, 'site');
const STATIC = ['index.html', 'icon.svg', 'flights.csv.gz', '_headers'];
const FOR_NODE = /(?:types|cli\.js|node(?:-worker)?\.js)$/;

const read = (...path) => readFileSync(join(ROOT, ...path), 'utf8');

function sqlFunctions() {
  const names = read('docs/functions.md').match(/^\| `[^|]*/gm);
  return [...new Set(names.join().match(/(?<=`)\w+(?=`)/g))];
}

function splExamples() {
  const files = readdirSync(join(ROOT, 'examples')).filter((file) => file.endsWith('.spl'));
  const titleOf = (file) => file.replace(/^\d+-|\.spl$/g, '').replaceAll('-', ' ');
  return Object.fromEntries(files.sort().map((file) => [titleOf(file), read('examples', file)]));
}

/** The table that the tour reads over HTTP. */
async function publishFlights() {
  const db = await open({ storage: 'memory' });
  await db.import('flights', new URL('flights.csv.gz', import.meta.url), { nulls: ['NA'], orderBy: 'tailnum' });
  await writeFile(join(SITE, 'flights.qtx'), await db.export('flights'));
  await db.close();
}

runPackage('tsc', ['--project', 'www']);
rmSync(SITE, { recursive: true, force: true });
cpSync(join(ROOT, 'dist'), join(SITE, 'quern'), { recursive: true, filter: (path) => !FOR_NODE.test(path) });
for (const file of STATIC) cpSync(join(ROOT, 'www', file), join(SITE, file));
const { metafile } = await build({
  absWorkingDir: ROOT,
  entryPoints: { main: 'www/src/main.ts', style: 'www/styles/style.css' },
  outdir: SITE,
  bundle: true,
  splitting: true,
  minify: true,
  metafile: true,
  format: 'esm',
  target: ['es2022', 'chrome109'],
  define: { SQL_FUNCTIONS: JSON.stringify(sqlFunctions()), SPL_EXAMPLES: JSON.stringify(splExamples()) },
  // The page's import map says where the package is.
  external: ['quern'],
});
const notices = [read('LICENSE'), noticesOf(bundledPackages(metafile)), read('dist/NOTICES.txt')];
writeFileSync(join(SITE, 'notices.txt'), notices.join('\n'));
await publishFlights();
