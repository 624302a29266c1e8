import assert from 'node:assert/strict';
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
