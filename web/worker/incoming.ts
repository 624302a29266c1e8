// The source of an import, as pieces that the engine pulls.

import { asQuernError, type ErrorCode, QuernError } from '../errors.js';
import type { Callback, ImportSettings, ImportSource } from '../protocol.js';
import { bodyLength, statusError } from '../responses.js';
import type { Progress } from '../types.js';
import type { Environment } from './environment.js';
import { inflating } from './gzip.js';
import { request } from './http.js';
import type { Page } from './page.js';
import { blobOf, localFiles, openRanges, type RangeReader } from './ranges.js';
import { abortable } from './signals.js';

const BUFFER_BYTES = 4 << 20;

interface Pieces<T = Uint8Array> {
  /** Gives `undefined` at the end. A piece of bytes is valid until the next call. */
  next(): Promise<T | undefined>;
  close(): void;
  size?: number;
}

export interface Incoming extends Pieces<unknown> {
  /** Where the source stands once the engine has taken `bytes` of UTF-8. */
  progress(bytes: number): Omit<Progress, 'rows'>;
  /** A reader of the same bytes at any offset, if they are those of a local file. */
  ranges?(): Promise<RangeReader | undefined>;
}

/** The page makes the next piece while the engine works on this one. */
function fromPage<T>(page: Page, pull: Callback, size: number | undefined, signal: AbortSignal): Pieces<T> {
  let ahead: Promise<T | undefined> | undefined;
  const ask = () => page.ask<T | undefined>(pull, undefined, signal);
  return {
    async next() {
      const piece = await (ahead ?? ask());
      ahead = piece && ask();
      ahead?.catch(() => {});
      return piece;
    },
    close() {},
    size,
  };
}

/**
 * The host reads ahead by itself. In Chromium, filling one reused buffer from `File.stream()` takes less processor
 * time, over all its processes, than a plain reader, slices or FileReaderSync.
 */
function fromStream(stream: ReadableStream<Uint8Array>, size: number | undefined): Pieces {
  let reader: ReadableStreamBYOBReader;
  try {
    reader = stream.getReader({ mode: 'byob' });
  } catch {
    const plain = stream.getReader();
    return { next: async () => (await plain.read()).value, close: () => void plain.cancel().catch(() => {}), size };
  }
  let buffer = new ArrayBuffer(Math.min(BUFFER_BYTES, size || BUFFER_BYTES));
  return {
    async next() {
      const { done, value } = await reader.read(new Uint8Array(buffer));
      if (value) buffer = value.buffer;
      return done ? undefined : value;
    },
    close: () => void reader.cancel().catch(() => {}),
    size,
  };
}

async function openBytes(
  source: ImportSource,
  name: string,
  environment: Environment,
  page: Page,
  signal: AbortSignal,
) {
  if ('pull' in source) return fromPage<Uint8Array>(page, source.pull, source.size, signal);
  if (source.kind !== 'url') {
    const blob = await blobOf(source);
    return fromStream(blob.stream(), blob.size);
  }
  const url = new URL(source.url);
  if (url.protocol === 'file:') {
    const { stream, size } = await abortable(localFiles(environment).stream(url), signal);
    return fromStream(stream, size);
  }
  const response = await request(source, page, signal);
  const pieces = fromStream(response.body ?? new Blob().stream(), bodyLength(response));
  if (response.ok) return pieces;
  pieces.close();
  throw statusError(response, name);
}

function toUtf8(encoding: string, name: string): (piece: Uint8Array | undefined) => Uint8Array | undefined {
  const decoder = new TextDecoder(encoding, { fatal: true });
  const encoder = new TextEncoder();
  return (piece) => {
    try {
      const bytes = encoder.encode(decoder.decode(piece, { stream: piece !== undefined }));
      return piece || bytes.length > 0 ? bytes : undefined;
    } catch {
      throw new QuernError('format', `${name} is not valid ${encoding}; pass the right encoding`, { file: name });
    }
  };
}

export async function openIncoming(
  source: ImportSource,
  { encoding, sourceName, isVerbatim }: Pick<ImportSettings, 'encoding' | 'sourceName'> & { isVerbatim?: boolean },
  environment: Environment,
  page: Page,
  signal: AbortSignal,
): Promise<Incoming> {
  if (source.kind === 'rows')
    return { ...fromPage(page, source.pull, undefined, signal), progress: (bytes) => ({ bytes }) };

  const name = sourceName ?? 'the source';
  const pieces = await openBytes(source, name, environment, page, signal);
  // The engine checks UTF-8 itself, and can name the line.
  const convert = encoding && new TextDecoder(encoding).encoding !== 'utf-8' ? toUtf8(encoding, name) : undefined;
  const code: ErrorCode = source.kind === 'url' ? 'network' : 'storage';
  let [read, given] = [0, 0];
  let isChanged = false;
  const next = async () => {
    const raw = await abortable(pieces.next(), signal).catch((error) => {
      signal.throwIfAborted();
      throw asQuernError(error, code, `could not read ${name} to its end`, sourceName);
    });
    read += raw?.length ?? 0;
    return raw;
  };
  const plain = isVerbatim ? next : inflating(next);
  return {
    ...pieces,
    async next() {
      const piece = convert ? convert(await plain()) : await plain();
      given += piece?.length ?? 0;
      isChanged ||= given !== read;
      return piece;
    },
    async ranges() {
      const isLocal = !('pull' in source) && (source.kind !== 'url' || source.url.startsWith('file:'));
      if (!isLocal || isChanged || pieces.size === undefined) return undefined;
      return openRanges(source, name, environment, page);
    },
    progress: (bytes) => ({
      bytes: given === read ? bytes : Math.round((bytes / (given || 1)) * read),
      // A length that is overtaken was that of a compressed reply.
      totalBytes: read > (pieces.size ?? 0) ? undefined : pieces.size,
    }),
  };
}
