// Attached files, which are read in place.

import { asQuernError, QuernError } from '../errors.js';
import type { AttachedSource, FileSource } from '../protocol.js';
import type { Environment } from './environment.js';
import { HttpRanges } from './http.js';
import type { Page } from './page.js';

/** What `crate/wasm/src/sources.rs` reads an attached file through. */
export interface RangeReader {
  readonly distance: 'near' | 'blob' | 'remote';
  /** Begins at once, and gives fewer than `length` bytes only where the file ends. It rejects, and never throws. */
  read(offset: number, length: number, signal: AbortSignal): Promise<Uint8Array>;
  size(signal: AbortSignal): Promise<number>;
  close(): void;
}

export async function blobOf(source: FileSource): Promise<Blob> {
  if (source.kind === 'blob') return source.blob;
  return source.handle.getFile().catch((error) => {
    const { name } = source.handle;
    throw asQuernError(error, error.name === 'NotFoundError' ? 'not_found' : 'storage', `could not read ${name}`, name);
  });
}

export function localFiles({ files }: Environment): NonNullable<Environment['files']> {
  if (files) return files;
  throw new QuernError('unsupported', 'a browser cannot read a file: URL; let the user pick the file');
}

export async function openRanges(
  source: AttachedSource,
  origin: string,
  environment: Environment,
  page: Page,
): Promise<RangeReader> {
  if (source.kind === 'url') {
    const url = new URL(source.url);
    return url.protocol === 'file:' ? localFiles(environment).ranges(url) : new HttpRanges(source, page);
  }
  if (source.kind === 'ranges') {
    return {
      distance: 'blob',
      read: (offset, length, signal) => page.ask(source.read, [offset, length], signal),
      size: async () => source.size,
      close: () => page.post({ kind: 'release', callback: source.read }),
    };
  }
  const blob = await blobOf(source);
  return {
    distance: 'blob',
    async read(offset, length) {
      try {
        return new Uint8Array(await blob.slice(offset, offset + length).arrayBuffer());
      } catch (error) {
        throw asQuernError(error, 'changed', `${origin} was changed or removed; pick and attach it again`, origin);
      }
    },
    size: async () => blob.size,
    close() {},
  };
}
