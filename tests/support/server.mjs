// A static file server on the loopback address, for the demo, the tests and the benchmark.

import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { createServer } from 'node:http';
import { extname, join, resolve, sep } from 'node:path';
import { pipeline } from 'node:stream/promises';

const TYPES = {
  '.css': 'text/css',
  '.csv': 'text/csv',
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript',
  '.json': 'application/json',
  '.mjs': 'text/javascript',
  '.svg': 'image/svg+xml',
  '.txt': 'text/plain; charset=utf-8',
  '.wasm': 'application/wasm',
};

export const ISOLATION_HEADERS = {
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-embedder-policy': 'require-corp',
};

/**
 * Starts a server and resolves to `{ url, close }`; `url` has no final slash.
 *
 * - `mounts` maps URL prefixes to folders, as in `{ '/': 'www', '/dist/': 'dist' }`. The longest prefix wins.
 * - `isolated` sends the headers that threads need.
 * - `handle(request, response)` sees each request first, and may wait or set headers. It returns true if it answered.
 */
export async function serve({ mounts = {}, isolated = false, handle, port = 0 } = {}) {
  const server = createServer(async (request, response) => {
    try {
      if (isolated) for (const [name, value] of Object.entries(ISOLATION_HEADERS)) response.setHeader(name, value);
      if (await handle?.(request, response)) return;
      await sendFile(request, response, locate(mounts, request.url));
    } catch (error) {
      if (response.headersSent) response.destroy();
      else response.writeHead(500).end(String(error));
    }
  });
  await new Promise((listening, failed) => server.once('error', failed).listen(port, '127.0.0.1', listening));
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    close: () => new Promise((closed) => server.close(closed).closeAllConnections()),
  };
}

function locate(mounts, url) {
  const path = decodeURIComponent(url.split('?')[0]);
  const [prefix] = Object.keys(mounts)
    .filter((candidate) => path.startsWith(candidate))
    .sort((a, b) => b.length - a.length);
  if (!prefix) return undefined;
  const folder = resolve(mounts[prefix]);
  const file = join(folder, path.slice(prefix.length), path.endsWith('/') ? 'index.html' : '');
  return file.startsWith(folder + sep) ? file : undefined;
}

/** Answers with a file, or the one range of it that was asked for. */
export async function sendFile(request, response, file) {
  const info = file && (await stat(file).catch(() => undefined));
  if (!info?.isFile()) {
    response.writeHead(404).end('Not found');
    return;
  }
  const headers = {
    'accept-ranges': 'bytes',
    'cache-control': 'no-cache',
    'content-type': TYPES[extname(file)] ?? 'application/octet-stream',
    etag: `"${info.size}-${info.mtimeMs}"`,
  };
  if (request.headers['if-none-match'] === headers.etag) {
    response.writeHead(304, headers).end();
    return;
  }
  const range = parseRange(request.headers.range, info.size);
  if (range && range.start > range.end) {
    response.writeHead(416, { 'content-range': `bytes */${info.size}` }).end();
    return;
  }
  if (range) headers['content-range'] = `bytes ${range.start}-${range.end}/${info.size}`;
  headers['content-length'] = range ? range.end - range.start + 1 : info.size;
  response.writeHead(range ? 206 : 200, headers);
  if (request.method === 'HEAD') response.end();
  else await pipeline(createReadStream(file, { ...range, highWaterMark: 1 << 20 }), response);
}

/** The first and last byte of a Range header within `size` bytes. `start` is past `end` if there are none. */
export function parseRange(header, size) {
  const [, first, last] = /^bytes=(\d*)-(\d*)$/.exec(header ?? '') ?? [];
  if (!first && !last) return undefined;
  if (!first) return { start: Math.max(0, size - Number(last)), end: size - 1 };
  return { start: Number(first), end: Math.min(size - 1, last ? Number(last) : size) };
}
