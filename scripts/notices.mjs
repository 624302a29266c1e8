// The licences of the code that is built into the package and the workbench.

import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT } from './shell.mjs';

const LICENCE_FILE = /^(?:licen[sc]e|copying|copyright|notice|unlicense)/i;

/** The crates that the wasm modules link, as `{ name, version, license, authors, folder }`. */
export function linkedCrates(env) {
  const args = [
    'metadata',
    '--locked',
    '--format-version=1',
    '--all-features',
    '--filter-platform=wasm32-unknown-unknown',
  ];
  const options = { cwd: ROOT, env: { ...process.env, ...env }, encoding: 'utf8', maxBuffer: 1 << 27 };
  const { packages, resolve } = JSON.parse(execFileSync('cargo', args, options));
  const isMacro = (id) => packages.find((own) => own.id === id).targets.some(({ kind }) => kind.includes('proc-macro'));
  const linked = new Set(
    packages.filter(({ name }) => ['quern-wasm', 'quern-codecs'].includes(name)).map(({ id }) => id),
  );
  for (const id of linked) {
    for (const { pkg, dep_kinds } of resolve.nodes.find((node) => node.id === id).deps) {
      if (dep_kinds.some(({ kind }) => kind === null) && !isMacro(pkg)) linked.add(pkg);
    }
  }
  const outside = packages.filter(({ id, source }) => linked.has(id) && source);
  return outside.map((crate) => ({ ...crate, folder: dirname(crate.manifest_path) }));
}

/** The same for the npm packages that went into a bundle of esbuild's. */
export function bundledPackages(metafile) {
  const folders = Object.keys(metafile.inputs).map((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path)?.[0]);
  return [...new Set(folders.filter(Boolean))].sort().map((path) => {
    const folder = join(ROOT, path);
    return { ...JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')), folder };
  });
}

/** Each text once, below the libraries that have it. */
export function noticesOf(libraries) {
  const holders = new Map();
  for (const { name, version, license, authors = [], folder } of libraries) {
    const files = readdirSync(folder, { withFileTypes: true }).filter(
      (file) => file.isFile() && LICENCE_FILE.test(file.name),
    );
    const texts = files.map((file) => readFileSync(join(folder, file.name), 'utf8').trim());
    if (texts.length === 0)
      texts.push(`Published under ${license}, with no licence file. Authors: ${authors.join(', ') || 'not named'}.`);
    for (const text of texts) holders.set(text, [...(holders.get(text) ?? []), `${name} ${version} (${license})`]);
  }
  const rule = '-'.repeat(80);
  return [...holders].map(([text, names]) => `${rule}\n${names.join('\n')}\n${rule}\n\n${text}\n`).join('\n');
}
