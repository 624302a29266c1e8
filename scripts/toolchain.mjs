// Installs the pinned tools that are missing into a cache, and gives the environment that finds them.

import { spawnSync } from 'node:child_process';
import { existsSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { attempt, fail, findOnPath, isStale, ROOT, run } from './shell.mjs';

const RUST = '1.96.0';
const WASM_PACK = '0.14.0';
const BINARYEN = '121';
/** Must equal the version of the wasm-bindgen crate. */
const WASM_BINDGEN = '0.2.131';

export const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'quern');

/** Without scripts, or npm would start a build of its own. */
export function installPackages() {
  if (isStale(join(ROOT, 'node_modules/.package-lock.json'), join(ROOT, 'package-lock.json')))
    run('npm', ['ci', '--ignore-scripts']);
}

/** The environment in which cargo, wasm-bindgen and wasm-opt are the pinned ones; with `tests`, wasm-pack too. */
export function toolchain({ tests = false } = {}) {
  const conda = join(CACHE, `rust-${RUST}`, 'bin');
  const rust = findOnPath('cargo', conda) ? conda : (rustFromRustup() ?? rustFromConda(conda));
  const folders = [rust];
  const env = () => ({ PATH: [...folders, process.env.PATH].join(delimiter) });
  folders.push(cargoInstall('wasm-bindgen', 'wasm-bindgen-cli', WASM_BINDGEN, env()));
  if (rust !== conda) {
    folders.push(binaryenFromNpm());
    if (tests) folders.push(cargoInstall('wasm-pack', 'wasm-pack', WASM_PACK, env()));
  }
  return env();
}

function rustFromRustup() {
  if (!findOnPath('rustup')) return undefined;
  const ask = (...args) =>
    spawnSync('rustup', args, { encoding: 'utf8', env: { ...process.env, RUSTUP_AUTO_INSTALL: '0' } });
  const installed = ask('component', 'list', '--installed', '--toolchain', RUST).stdout;
  const components = ['rust-src', 'clippy', 'rustfmt'];
  if (![...components, 'wasm32-unknown-unknown'].every((name) => installed.includes(name))) {
    const args = ['toolchain', 'install', RUST, '--no-self-update', '--profile', 'minimal'];
    args.push('--target', 'wasm32-unknown-unknown', '--component', components.join(','));
    if (!attempt('rustup', args, { env: { RUSTUP_MAX_RETRIES: '0', RUSTUP_DOWNLOAD_TIMEOUT: '15' } })) return undefined;
  }
  return dirname(ask('which', 'cargo', '--toolchain', RUST).stdout.trim());
}

function rustFromConda(bin) {
  const installer = ['micromamba', 'mamba', 'conda'].find((name) => findOnPath(name));
  if (!installer) fail(`Rust ${RUST} is needed. Install rustup (https://rustup.rs) or micromamba, and run this again.`);
  const packages = ['rust', 'rust-src', 'rust-std-wasm32-unknown-unknown'].map((name) => `${name}=${RUST}`);
  packages.push(`wasm-pack=${WASM_PACK}`, `binaryen=${BINARYEN}`);
  const prefix = dirname(bin);
  rmSync(prefix, { recursive: true, force: true });
  if (!attempt(installer, ['create', '-y', '-p', prefix, '--override-channels', '-c', 'conda-forge', ...packages])) {
    rmSync(prefix, { recursive: true, force: true });
    fail(`Rust ${RUST} could be installed neither by rustup nor from conda-forge.`);
  }
  return bin;
}

function cargoInstall(program, crate, version, env) {
  const root = join(CACHE, `${program}-${version}`);
  const bin = join(root, 'bin');
  if (!findOnPath(program, bin)) {
    // These tools run for a second or two, so compiling them fully would cost more than it saves.
    const options = { env: { ...env, CARGO_PROFILE_RELEASE_OPT_LEVEL: '1' } };
    run('cargo', ['install', crate, '--version', version, '--locked', '--root', root], options);
  }
  return bin;
}

function binaryenFromNpm() {
  const prefix = join(CACHE, `binaryen-${BINARYEN}`);
  const bin = join(prefix, 'node_modules/.bin');
  if (!existsSync(bin)) run('npm', ['install', '--prefix', prefix, `binaryen@${BINARYEN}.0.0`]);
  return bin;
}
