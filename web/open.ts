import { Connection } from './connection.js';
import { Database } from './database.js';
import type { Platform } from './host/platform.js';
import { checkOptions, checkText, OPEN } from './options.js';
import type { PartFile, Variant } from './protocol.js';
import type { OpenOptions } from './types.js';

/** More threads than this cost more to start than they save in most queries. */
const DEFAULT_THREADS = 8;
const DEFAULT_MEMORY_LIMIT = 2 ** 30;

/** Compiled engines, shared by every database of the page, along with the code that the host has optimised. */
const modules = new Map<string, Promise<WebAssembly.Module>>();

function compileOnce(platform: Platform, variant: Variant, assets: OpenOptions['assets']) {
  const key = `${variant} ${assets}`;
  let module = modules.get(key);
  if (!module) {
    module = platform.compile(variant, assets);
    modules.set(key, module);
    module.catch(() => modules.delete(key));
  }
  return module;
}

function resolveName(platform: Platform, name: string | undefined): string {
  return checkText("the database's name", platform.resolveName(name));
}

export async function openOn(platform: Platform, options: OpenOptions): Promise<Database> {
  checkOptions('open', options, OPEN);
  const { storage = 'persistent', readOnly = false, assets, signal } = options;
  const name = resolveName(platform, options.name);
  const threads = Math.min(options.threads ?? Math.min(platform.cores, DEFAULT_THREADS), platform.maxThreads);
  const memoryLimit = options.memoryLimit ?? Math.min(DEFAULT_MEMORY_LIMIT, Math.floor(platform.memory / 4));

  const compile = (variant: Variant) => compileOnce(platform, variant, assets);
  // The engine downloads and compiles while the worker starts and takes the database's lock.
  void compile(threads > 1 ? 'threads' : 'single');
  const settings = { name, storage, readOnly, threads, memoryLimit };
  const load = { module: compile, part: (file: PartFile) => platform.readPart(file, assets) };
  const connection = new Connection(() => platform.spawn(assets), load, settings);
  await connection.open(signal);
  return new Database(connection, platform.postsBlobs);
}

export async function deleteOn(platform: Platform, name: string | undefined): Promise<void> {
  checkOptions('deleteDatabase', { name }, OPEN);
  await platform.storage.remove(resolveName(platform, name));
}
