// Installs the peers on first use, and lays out their files for the server.

import { execSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const BENCH = fileURLToPath(new URL('.', import.meta.url));
const manifest = (folder) => JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
const installed = (name) => join(BENCH, 'node_modules', name);

export const PEER_VERSIONS = manifest(BENCH).dependencies;

/** Resolves to the server's mounts for the peers. */
export async function installPeers() {
  const current = ([name, version]) => existsSync(installed(name)) && manifest(installed(name)).version === version;
  if (!Object.entries(PEER_VERSIONS).every(current)) {
    execSync('npm ci --ignore-scripts', { cwd: BENCH, stdio: ['ignore', 2, 2], timeout: 300_000 });
  }
  // DuckDB's API imports apache-arrow by name, so it is bundled, as an app would do.
  const dist = join(installed('@duckdb/duckdb-wasm'), 'dist');
  await build({
    entryPoints: [join(dist, 'duckdb-browser.mjs')],
    outfile: join(dist, 'api.mjs'),
    bundle: true,
    minify: true,
    format: 'esm',
  });
  return {
    '/hyparquet/': join(installed('hyparquet'), 'src'),
    '/duckdb/': dist,
    '/sqlite/': join(installed('@sqlite.org/sqlite-wasm'), 'dist'),
  };
}
