import type { Storage } from '../host/storage.js';
import type { Port, Thread } from '../protocol.js';
import type { RangeReader } from './ranges.js';

/** What differs, inside a worker, between a browser and Node. */
export interface Environment {
  parent: Port<unknown, unknown>;
  storage: Storage;
  /** Starts another worker on this same script. */
  spawn<Out, In>(): Thread<Out, In>;
  /** Calls back from a new task, after the messages that are waiting. */
  defer(callback: () => void): void;
  /** Readers of `file:` URLs. */
  files?: {
    stream(url: URL): Promise<{ stream: ReadableStream<Uint8Array>; size?: number }>;
    ranges(url: URL): RangeReader;
  };
}
