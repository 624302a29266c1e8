// Reads a file on a web server by ranges.
//
// Only plain `bytes=a-b` requests are sent: no HEAD, suffix range or condition, each of which some hosts refuse or
// make a preflight of. Headers that another origin may hide are used when present and never needed; the hashes in the
// file are what guarantee that two versions of it are not mixed.

import { asQuernError, messageOf, QuernError } from '../errors.js';
import type { HeaderList, UrlSource } from '../protocol.js';
import { bodyLength, isCompressed, statusError, urlName } from '../responses.js';
import { ByteWriter } from '../values/bytes.js';
import type { Page } from './page.js';
import { abortable } from './signals.js';

/** Over HTTP/1.1 a browser sends six and queues the rest, so no connection waits for a busy worker to ask again. */
const IN_FLIGHT = 24;
/** The largest file that is downloaded whole from a server that cannot give ranges. */
const WHOLE_FILE_BYTES = 16_000_000;

const MOST_REDIRECTS = 20;

/** Sends `own` only to the origin of `url`. By itself, fetch takes all headers but Authorization through a redirect. */
async function fetchWithin(url: URL, own: HeaderList, plain: HeaderList, init: RequestInit): Promise<Response> {
  const headers = new Headers([...own.filter(([name]) => name !== 'range' || plain.length === 0), ...plain]);
  if (own.every(([name]) => name === 'authorization')) return fetch(url, { ...init, headers });
  let next = url;
  for (let count = 0; count < MOST_REDIRECTS; count++) {
    if (next.origin !== url.origin) return fetch(next, { ...init, headers: plain });
    const response = await fetch(next, { ...init, headers, redirect: 'manual' });
    const location = response.status >= 300 && response.status < 400 && response.headers.get('location');
    if (response.type === 'opaqueredirect') {
      // A browser does not tell where to. All it can do is keep the request within the page's origin.
      return fetch(url, { ...init, headers, mode: 'same-origin' }).catch(() => {
        const message = `${urlName(url)} redirects, and its headers might reach another origin; use the final address`;
        throw new QuernError('network', message, { file: urlName(url) });
      });
    }
    if (!location) return response;
    discard(response);
    next = new URL(location, next);
  }
  throw new Error('too many redirects');
}

export async function request(source: UrlSource, page: Page, signal: AbortSignal, range?: string): Promise<Response> {
  const given =
    typeof source.headers === 'number' ? await page.ask<HeaderList>(source.headers, 0, signal) : source.headers;
  const plain: HeaderList = range ? [['range', range]] : [];
  try {
    // Through its cache, Chromium sends the ranges of one URL one at a time.
    const cache = range ? 'no-store' : 'no-cache';
    return await fetchWithin(new URL(source.url), given ?? [], plain, {
      credentials: source.credentials,
      cache,
      signal,
    });
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof QuernError) throw error;
    const name = urlName(new URL(source.url));
    const reason = messageOf((error as Error).cause ?? error);
    const message = `could not fetch ${name} (${reason}); check the connection, and that the server allows this origin (CORS)`;
    throw new QuernError('network', message, { file: name });
  }
}

/** The body, or `undefined` as soon as it proves longer than `limit`. */
async function readBody(response: Response, limit: number): Promise<Uint8Array | undefined> {
  if ((bodyLength(response) ?? 0) > limit) return discard(response);
  const body = new ByteWriter(bodyLength(response));
  const reader = response.body?.getReader();
  for (let step = await reader?.read(); step && !step.done; step = await reader?.read()) {
    if (body.length + step.value.length > limit) return void reader?.cancel().catch(() => {});
    body.bytes(step.value);
  }
  return body.view();
}

function discard(response: Response): undefined {
  if (!response.bodyUsed) response.body?.cancel().catch(() => {});
}

export class HttpRanges {
  readonly distance = 'remote';
  readonly #source: UrlSource;
  readonly #page: Page;
  readonly #name: string;
  readonly #queue = new Set<() => void>();
  #inFlight = 0;
  /** Until the server has answered one range, requests go one at a time: each might bring the whole file. */
  #givesRanges = false;
  #isSeekingEnd = false;
  #whole?: Uint8Array;
  #etag?: string;
  #size?: number;

  constructor(source: UrlSource, page: Page) {
    this.#source = source;
    this.#page = page;
    this.#name = urlName(new URL(source.url));
  }

  async read(offset: number, length: number, signal: AbortSignal): Promise<Uint8Array> {
    await this.#takeTurn(signal);
    try {
      const bytes = await this.#fetchRange(offset, length, signal);
      const end = offset + bytes.length;
      if (bytes.length === length || bytes.length === 0 || end >= (this.#size ?? 0)) return bytes;
      // Some servers cap the size of a range.
      const all = new ByteWriter(length);
      for (let more = bytes; more.length > 0; ) {
        all.bytes(more);
        more = await this.#fetchRange(offset + all.length, length - all.length, signal);
      }
      return all.view();
    } catch (error) {
      throw asQuernError(error, 'network', `the connection broke while reading ${this.#name}`, this.#name);
    } finally {
      this.#inFlight--;
      this.#admit();
    }
  }

  /** Where another origin hides Content-Range, the end is found by trying bytes. */
  async size(signal: AbortSignal): Promise<number> {
    let [low, high] = [0, Infinity];
    while (this.#size === undefined && low < high) {
      const offset = high === Infinity ? 16 * low : Math.floor((low + high) / 2);
      this.#isSeekingEnd = true;
      const bytes = await this.read(offset, 1, signal).finally(() => (this.#isSeekingEnd = false));
      [low, high] = bytes.length > 0 ? [offset + 1, high] : [low, offset];
    }
    this.#size ??= low;
    return this.#size;
  }

  close(): void {
    if (typeof this.#source.headers === 'number') this.#page.post({ kind: 'release', callback: this.#source.headers });
  }

  async #takeTurn(signal: AbortSignal): Promise<void> {
    let admit = () => {};
    const turn = new Promise<void>((resolve) => {
      admit = resolve;
    });
    this.#queue.add(admit);
    this.#admit();
    // A read that was admitted as it was aborted goes on, to fail at its request and hand its turn back.
    await abortable(turn, signal).catch((reason) => (this.#queue.delete(admit) ? Promise.reject(reason) : undefined));
  }

  #admit(): void {
    for (const admit of this.#queue) {
      if (this.#inFlight >= (this.#givesRanges ? IN_FLIGHT : 1)) return;
      this.#queue.delete(admit);
      this.#inFlight++;
      admit();
    }
  }

  async #fetchRange(offset: number, length: number, signal: AbortSignal): Promise<Uint8Array> {
    if (this.#whole) return this.#whole.subarray(offset, offset + length);
    if (length === 0 || offset >= (this.#size ?? Infinity)) return new Uint8Array();

    const range = `bytes=${offset}-${offset + length - 1}`;
    // Chromium fails a request for a range outright if the reply is compressed, and does not say why.
    const response = await request(this.#source, this.#page, signal, range).catch((error) =>
      this.#givesRanges || error?.code !== 'network' ? Promise.reject(error) : undefined,
    );
    try {
      if (response?.status === 416) {
        if (this.#givesRanges && !this.#isSeekingEnd) throw this.#changed();
        return new Uint8Array();
      }
      if (response && response.status !== 206) {
        await this.#keepWhole(response, 'ignores the Range header');
      } else {
        const bytes = response && (await this.#readRange(response, offset, length));
        if (bytes) return bytes;
        signal.throwIfAborted();
        await this.#keepWhole(await request(this.#source, this.#page, signal), 'compresses, garbles or drops ranges');
      }
    } finally {
      if (response) discard(response);
    }
    return this.#fetchRange(offset, length, signal);
  }

  /** Gives `undefined` if the body is not that range of the file itself, as when it is a range of its gzip. */
  async #readRange(response: Response, offset: number, length: number): Promise<Uint8Array | undefined> {
    if (isCompressed(response)) return undefined;
    const [, first, last, size] = /^bytes (\d+)-(\d+)\/(\d+)?/.exec(response.headers.get('content-range') ?? '') ?? [];
    this.#checkVersion(response, size === undefined ? undefined : Number(size));
    if (first !== undefined && Number(first) !== offset) return undefined;
    // Another origin may hide its Content-Encoding, and then only the failure or the length of the body tells.
    const bytes = await readBody(response, length).catch((error) =>
      this.#givesRanges || response.type !== 'cors' ? Promise.reject(error) : undefined,
    );
    const expected = last === undefined ? bodyLength(response) : Number(last) + 1 - offset;
    if (!bytes || bytes.length !== (expected ?? bytes.length)) {
      if (!this.#givesRanges) this.#etag = this.#size = undefined;
      return undefined;
    }
    this.#givesRanges = true;
    return bytes;
  }

  async #keepWhole(response: Response, fault: string): Promise<void> {
    try {
      if (response.status !== 200) throw statusError(response, this.#name);
      this.#checkVersion(response, undefined);
      const whole = await readBody(response, WHOLE_FILE_BYTES);
      // A server that gave ranges before sends a whole file when its cache finds that the file has changed.
      if (!whole && this.#givesRanges) throw this.#changed();
      if (!whole) {
        const problem = `the server ${fault}, and ${this.#name} is over ${WHOLE_FILE_BYTES / 1e6} MB`;
        const message = `${problem}; serve it uncompressed with range requests, or download it and attach the Blob`;
        throw new QuernError('network', message, { file: this.#name });
      }
      this.#checkVersion(response, whole.length);
      this.#whole = whole;
    } finally {
      discard(response);
    }
  }

  #checkVersion(response: Response, size: number | undefined): void {
    // A weak tag, or the tag of a compressed copy, can differ for the same bytes.
    const tag = response.headers.get('etag');
    const etag = tag === null || tag.startsWith('W/') || isCompressed(response) ? undefined : tag;
    this.#etag ??= etag;
    this.#size ??= size;
    if ((etag ?? this.#etag) !== this.#etag || (size ?? this.#size) !== this.#size) throw this.#changed();
  }

  #changed(): QuernError {
    const message = `${this.#name} has changed on the server since it was attached; detach it and attach it again`;
    return new QuernError('changed', message, { file: this.#name });
  }
}
