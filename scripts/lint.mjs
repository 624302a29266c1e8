// Checks formatting, lints and types. Arguments go to the build, whose bindings the worker's types come from.

import { run, runPackage } from './shell.mjs';
import { installPackages, toolchain } from './toolchain.mjs';

installPackages();
const env = toolchain();
const strictly = ['--locked', '--all-targets', '--', '-D', 'warnings'];

run('cargo', ['fmt', '--all', '--check'], { env });
runPackage('biome', ['ci', '--error-on-warnings']);
run('cargo', ['clippy', ...strictly], { env });
// This also lints the other crates' SIMD code, which native builds leave out.
run(
  'cargo',
  ['clippy', '-p', 'quern-wasm', '-p', 'quern-codecs', '-p', 'zstd', '--target', 'wasm32-unknown-unknown', ...strictly],
  {
    env: { ...env, CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUSTFLAGS: '-Ctarget-feature=+simd128' },
  },
);
run(process.execPath, ['scripts/build.mjs', ...process.argv.slice(2)]);
runPackage('tsc', ['--noEmit']);
