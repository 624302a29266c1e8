// Builds the package into dist/ and the workbench into site/, skipping what is up to date.
//
//   --quick           the `quick` cargo profile and no wasm-opt; function names stay, for profilers
//   --only single     one of the two engines, `single` or `threads`; the other stays as it was last built
//   --only threads
//   --if-missing      nothing if there is a finished build; this is how npm builds a package that comes from git

import { createHash } from 'node:crypto';
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { isolateWaits } from './isolate-waits.mjs';
import { linkedCrates, noticesOf } from './notices.mjs';
import { fail, ROOT, run, runBeside, runPackage } from './shell.mjs';
import { installPackages, toolchain } from './toolchain.mjs';
import { BUILD_STD, CODEC_FEATURES, cargoEnvironment, VARIANTS } from './wasm.mjs';

const options = { quick: { type: 'boolean' }, only: { type: 'string' }, 'if-missing': { type: 'boolean' } };
const { quick, only, 'if-missing': ifMissing } = parseArgs({ options }).values;
if (only && !VARIANTS.includes(only)) fail(`--only takes ${VARIANTS.join(' or ')}`);

const DIST = join(ROOT, 'dist');
/** The ends of the names of each variant's files in dist/, and where they are made. */
const MODULES = {
  '.wasm': 'engine_bg.wasm',
  '-files.wasm': 'files.wasm',
  '-analytics.wasm': 'analytics.wasm',
  '-spl.wasm': 'spl.wasm',
};
const WASM = 'wasm32-unknown-unknown';
const generated = (variant, file = '') => join(ROOT, 'web/generated', variant, file);

const split = (modules, env) =>
  runBeside('cargo', ['run', '--quiet', '--locked', '-p', 'quern-split', '--', ...modules], { env });

async function buildEngine(variant, tools) {
  const profile = quick ? 'quick' : 'release';
  const env = { ...tools, ...cargoEnvironment(variant) };
  const features = variant === 'threads' ? ['--features', 'threads'] : [];
  const args = ['build', '--locked', '-p', 'quern-wasm', '--target', WASM, '--profile', profile];
  await runBeside('cargo', [...args, ...features, ...BUILD_STD], { env });

  const compiled = join(env.CARGO_TARGET_DIR, WASM, profile, 'quern_wasm.wasm');
  const stampFile = generated(variant, 'stamp');
  const stamp = `${profile} ${statSync(compiled).mtimeMs}`;
  if (existsSync(stampFile) && readFileSync(stampFile, 'utf8') === stamp) return;

  rmSync(generated(variant), { recursive: true, force: true });
  const output = ['--out-dir', generated(variant), '--out-name', 'engine'];
  await runBeside('wasm-bindgen', [compiled, '--target', 'web', '--omit-default-module-path', ...output], { env });
  // Without the right linker flags the build still succeeds, but each thread would get a memory of its own.
  if (variant === 'threads' && !readFileSync(generated(variant, 'engine.js'), 'utf8').includes('shared:true')) {
    throw new Error('The threaded engine was built without shared memory.');
  }
  const modules = Object.values(MODULES).map((file) => generated(variant, file));
  await split(modules, tools);
  for (const wasm of modules) {
    // In the order of their names, functions that are alike lie together, and compress by a twentieth more.
    if (!quick) await runBeside('wasm-opt', ['-O3', '--reorder-functions-by-name', wasm, '-o', wasm], { env });
    if (variant !== 'threads') continue;
    const original = readFileSync(wasm);
    const isolated = isolateWaits(original);
    // Only the parts may have none: the engine parks threads.
    if (isolated === original && wasm === modules[0]) {
      throw new Error('The threaded engine has no waits, which cannot be right.');
    }
    writeFileSync(wasm, isolated);
  }
  writeFileSync(stampFile, stamp);
}

/** One build serves both engines. What is made of it is kept by its hash, since it seldom changes. */
async function buildCodecs(tools) {
  const env = { ...tools, ...cargoEnvironment('codecs') };
  await runBeside('cargo', ['build', '--locked', '-p', 'quern-codecs', '--target', WASM, '--profile', 'codecs'], {
    env,
  });
  const compiled = readFileSync(join(env.CARGO_TARGET_DIR, WASM, 'codecs/quern_codecs.wasm'));
  const folder = join(env.CARGO_TARGET_DIR, 'finished');
  const finished = join(folder, `${createHash('sha256').update(compiled).digest('hex')}${quick ? '-quick' : ''}.wasm`);
  if (!existsSync(finished)) {
    const draft = join(folder, 'draft.wasm');
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder);
    writeFileSync(draft, compiled);
    await split([draft], tools);
    if (!quick) await runBeside('wasm-opt', ['-O2', ...CODEC_FEATURES, draft, '-o', draft], { env });
    renameSync(draft, finished);
  }
  copyFileSync(finished, join(DIST, 'quern-codecs.wasm'));
}

/** Puts our worker helper in place of wasm-bindgen-rayon's, and a refusal in place of an engine never built. */
const engineImports = {
  name: 'engine-imports',
  setup(build) {
    build.onResolve({ filter: /workerHelpers\.js$/ }, () => ({ path: join(ROOT, 'web/worker/pool.ts') }));
    build.onResolve({ filter: /generated\/\w+\/engine\.js$/ }, ({ path, resolveDir }) =>
      existsSync(join(resolveDir, path)) ? undefined : { path, namespace: 'missing' },
    );
    build.onLoad({ filter: /./, namespace: 'missing' }, () => ({
      contents: 'export default () => { throw new Error("this engine was left out by --only"); };',
    }));
  },
};

/** The command line imports the package as any program would. */
const packageEntry = {
  name: 'package-entry',
  setup: (build) => build.onResolve({ filter: /^\.\.\/node\.js$/ }, () => ({ path: './node.js', external: true })),
};

async function bundle() {
  const { build } = await import('esbuild');
  const common = { absWorkingDir: ROOT, bundle: true, format: 'esm', target: 'es2022', minify: !quick, outdir: DIST };
  const plugins = [engineImports];
  const browser = { index: 'web/index.ts', worker: 'web/worker/browser.ts', connectors: 'web/connectors/index.ts' };
  const node = { node: 'web/node.ts', 'node-worker': 'web/worker/node.ts' };
  await build({ ...common, plugins, entryPoints: browser });
  await build({ ...common, plugins, entryPoints: node, platform: 'node' });
  await build({ ...common, entryPoints: { cli: 'web/cli/main.ts' }, platform: 'node', plugins: [packageEntry] });
}

if (ifMissing && existsSync(join(DIST, 'types/index.d.ts'))) process.exit();
installPackages();
const tools = toolchain();
mkdirSync(DIST, { recursive: true });
// Side by side, because link-time optimisation uses only one core.
const engines = (only ? [only] : VARIANTS).map((variant) => buildEngine(variant, tools));
const outcomes = await Promise.allSettled([...engines, buildCodecs(tools)]);
for (const { reason } of outcomes) if (reason) fail(reason.message);
for (const variant of VARIANTS) {
  for (const [end, file] of Object.entries(MODULES)) {
    const wasm = generated(variant, file);
    if (existsSync(wasm)) copyFileSync(wasm, join(DIST, `quern-${variant}${end}`));
  }
}
await bundle();
const preface =
  "Quern's modules hold Rust's standard library (MIT OR Apache-2.0, by The Rust Project Developers) and these crates.";
writeFileSync(join(DIST, 'NOTICES.txt'), `${preface}\n\n${noticesOf(linkedCrates(tools))}`);
rmSync(join(DIST, 'types'), { recursive: true, force: true });
runPackage('tsc', ['--project', 'tsconfig.types.json']);
run(process.execPath, ['www/build.mjs']);
