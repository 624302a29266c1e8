// The two builds of the engine, that of the codecs, and the flags that make them.

import { join, resolve } from 'node:path';
import { ROOT } from './shell.mjs';

export const TARGET = resolve(ROOT, process.env.CARGO_TARGET_DIR ?? 'target');

const link = (...args) => args.map((arg) => `-Clink-arg=${arg}`);

// Unwinding turns a panic into an error for one call. It needs a standard library built to match, as atomics do.
const UNWIND = ['-Cpanic=unwind', ...link(`-zstack-size=${4 << 20}`)];
// Most of the engine is not kernels, and inlining it at the usual threshold only lengthens the download. What is marked
// `#[inline]`, iterators and closures among it, has a threshold of its own.
const INLINING = ['-Cllvm-args=-inline-threshold=40', '-Cllvm-args=-inlinehint-threshold=325'];
// Without shared generics, each crate that awaits an `async fn` has a copy of it.
const SMALL = [...INLINING, '-Zlocation-detail=none', '-Zshare-generics=y'];
// crate/split tells SPL's functions by their names, so those must have their type arguments and be no other's.
const NAMED = ['-Csymbol-mangling-version=v0', '-Zmerge-functions=disabled'];
const COMMON = [...UNWIND, ...SMALL, ...NAMED];

const FLAGS = {
  single: ['-Ctarget-feature=+simd128', ...COMMON],
  threads: [
    '-Ctarget-feature=+atomics,+bulk-memory,+simd128',
    ...COMMON,
    ...link('--shared-memory', '--import-memory', `--max-memory=${2 ** 32}`),
    ...link('--export=__wasm_init_tls', '--export=__tls_size', '--export=__tls_align', '--export=__tls_base'),
  ],
  // With the stack first in memory, running out of it traps.
  codecs: ['-Ctarget-feature=+simd128', ...SMALL, ...link('--stack-first')],
};

export const VARIANTS = ['single', 'threads'];

/** A stripped module does not tell wasm-opt what it uses. */
export const CODEC_FEATURES = ['simd', 'bulk-memory', 'nontrapping-float-to-int', 'reference-types', 'multivalue'].map(
  (feature) => `--enable-${feature}`,
);

export const BUILD_STD = ['-Z', 'build-std=panic_unwind,std'];

/** Cargo's environment for a variant. Each has a target folder of its own, or they would undo each other's work. */
export function cargoEnvironment(variant) {
  return {
    RUSTC_BOOTSTRAP: '1',
    CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUSTFLAGS: FLAGS[variant].join(' '),
    // Either of these would take the place of the flags above.
    RUSTFLAGS: undefined,
    CARGO_ENCODED_RUSTFLAGS: undefined,
    CARGO_TARGET_DIR: join(TARGET, variant),
  };
}
