// Builds the demo into site/: the page, its script, and the built package. Any static host can serve that folder.

import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { ROOT, runPackage } from '../scripts/shell.mjs';

const SITE = join(ROOT, 'site');
const STATIC = ['index.html', 'style.css', 'icon.svg', 'flights.csv.gz'];

runPackage('tsc', ['--project', 'www']);
rmSync(SITE, { recursive: true, force: true });
cpSync(join(ROOT, 'dist'), join(SITE, 'quern'), { recursive: true });
for (const file of STATIC) cpSync(join(ROOT, 'www', file), join(SITE, file));
await build({
  entryPoints: [join(ROOT, 'www/src/main.ts')],
  outdir: SITE,
  bundle: true,
  format: 'esm',
  target: 'es2022',
  // The page's import map says where the package is.
  external: ['quern'],
});
