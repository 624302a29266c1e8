import type { PartFile, Thread, ToPage, ToWorker, Variant } from '../protocol.js';
import type { Storage } from './storage.js';

/** What differs, on the caller's side, between a browser and Node. `assets` is the option of `open`. */
export interface Platform {
  storage: Storage;
  /** The name that means the same database whatever happens later, such as a change of working directory. */
  resolveName(name: string | undefined): string;
  /** One where memory cannot be shared. */
  maxThreads: number;
  cores: number;
  /** The device's memory in bytes, or a guess. */
  memory: number;
  /** Whether a `Blob` can be sent to a worker. */
  postsBlobs: boolean;
  compile(variant: Variant, assets?: string | URL): Promise<WebAssembly.Module>;
  readPart(file: PartFile, assets?: string | URL): Promise<Uint8Array>;
  spawn(assets?: string | URL): Thread<ToWorker, ToPage>;
}
