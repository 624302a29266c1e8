import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { isolateWaits } from '../../scripts/isolate-waits.mjs';

// (func (export "f") (param i32) (result i32)
//   (drop (memory.atomic.wait32 (local.get 0) (i32.const 1) (i64.const 0)))
//   (local.get 0))
const WAITER = Buffer.from('AGFzbQEAAAABBgFgAX8BfwMCAQAFBAEDAQEHBQEBZgAAChEBDwAgAEEBQgD+AQIAGiAACw==', 'base64');

test('a local survives a wait, which in Node 20 it does not without the rewrite', async () => {
  const { instance } = await WebAssembly.instantiate(isolateWaits(WAITER));
  assert.equal(instance.exports.f(8), 8);
});

test('no export that runs the engine returns an object, which makes Node 20 abort when it deoptimises the caller', () => {
  const signatures = readFileSync(new URL('../../web/generated/threads/engine_bg.wasm.d.ts', import.meta.url), 'utf8');
  assert.deepEqual(signatures.match(/\w+(?=: \(.*\) => any;)/g), ['initThreadPool']);
});
