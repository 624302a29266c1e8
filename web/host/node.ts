import { readFile } from 'node:fs/promises';
import { availableParallelism, totalmem } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { asQuernError } from '../errors.js';
import { disk } from './disk.js';
import { nodeThread } from './node-thread.js';
import type { Platform } from './platform.js';

function asset(assets: string | URL | undefined, file: string): URL {
  if (assets === undefined) return new URL(file, import.meta.url);
  return pathToFileURL(join(assets instanceof URL ? fileURLToPath(assets) : assets, file));
}

async function load<T>(url: URL, use: (bytes: Uint8Array<ArrayBuffer>) => T | Promise<T>): Promise<T> {
  try {
    return await use(await readFile(url));
  } catch (error) {
    throw asQuernError(error, 'storage', `could not load ${url}`, url.href);
  }
}

export function nodePlatform(): Platform {
  return {
    storage: disk,
    resolveName: (name = 'quern-data') => resolve(name),
    maxThreads: Number.POSITIVE_INFINITY,
    cores: availableParallelism(),
    memory: totalmem(),
    // One that is backed by a file cannot be.
    postsBlobs: false,
    compile: (variant, assets) => load(asset(assets, `quern-${variant}.wasm`), (bytes) => WebAssembly.compile(bytes)),
    readPart: (file, assets) => load(asset(assets, file), (bytes) => new Uint8Array(bytes)),
    spawn: (assets) => nodeThread(asset(assets, 'node-worker.js')),
  };
}
