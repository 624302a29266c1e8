// The worker's entry for Node.

import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { type MessagePort, parentPort } from 'node:worker_threads';
import { asQuernError } from '../errors.js';
import { disk } from '../host/disk.js';
import { nodeThread } from '../host/node-thread.js';
import type { RangeReader } from './ranges.js';
import { startWorker } from './start.js';

const PIECE_BYTES = 1 << 20;

function fileError(error: unknown, url: URL) {
  const code = (error as NodeJS.ErrnoException).code === 'ENOENT' ? 'not_found' : 'storage';
  return asQuernError(error, code, `could not read ${url}`, url.href);
}

async function stream(url: URL) {
  const fail = (error: unknown) => Promise.reject(fileError(error, url));
  const file = await open(url).catch(fail);
  const info = await file.stat();
  const source: UnderlyingDefaultSource<Uint8Array> = {
    async pull(controller) {
      try {
        const { buffer, bytesRead } = await file.read(Buffer.allocUnsafeSlow(PIECE_BYTES), 0, PIECE_BYTES, null);
        if (bytesRead > 0) return controller.enqueue(buffer.subarray(0, bytesRead));
        await file.close();
        controller.close();
      } catch (error) {
        await file.close();
        throw fileError(error, url);
      }
    },
    cancel: () => file.close(),
  };
  return { stream: new ReadableStream(source, { highWaterMark: 8 }), size: info.isFile() ? info.size : undefined };
}

function ranges(url: URL): RangeReader {
  const attempt = <T>(work: () => T) => {
    try {
      return work();
    } catch (error) {
      throw fileError(error, url);
    }
  };
  const descriptor = attempt(() => openSync(url, 'r'));
  return {
    distance: 'near',
    read: async (offset, length) =>
      attempt(() => {
        const bytes = new Uint8Array(Math.max(0, Math.min(length, fstatSync(descriptor).size - offset)));
        return bytes.subarray(0, readSync(descriptor, bytes, 0, bytes.length, offset));
      }),
    size: async () => attempt(() => fstatSync(descriptor).size),
    close: () => closeSync(descriptor),
  };
}

const port = parentPort as MessagePort;

startWorker({
  parent: {
    post: (message, transfer) => port.postMessage(message, transfer),
    listen: (receive) => port.on('message', receive),
  },
  storage: disk,
  spawn: () => nodeThread(new URL(import.meta.url)),
  defer: setImmediate,
  files: { stream, ranges },
});
