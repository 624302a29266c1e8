// A file host whose behaviour each test chooses. It logs what it is asked and what it sends.

import { parseRange } from '../support/server.mjs';

/** Answers as a good static host does. `headers` adds to its headers. */
export function sendRange(request, response, bytes, headers = {}) {
  const range = parseRange(request.headers.range, bytes.length);
  if (!range) return sendWhole(response, bytes, headers);
  if (range.start > range.end)
    return send(response, 416, Buffer.alloc(0), { 'content-range': `bytes */${bytes.length}` });
  const place = { 'content-range': `bytes ${range.start}-${range.end}/${bytes.length}` };
  return send(response, 206, bytes.subarray(range.start, range.end + 1), { ...place, ...headers });
}

export const sendWhole = (response, bytes, headers) => send(response, 200, bytes, headers);

export function send(response, status, body = Buffer.alloc(0), headers = {}) {
  response.writeHead(status, { 'content-length': body.length, ...headers }).end(body);
  response.sentBytes = body.length;
}

export class Host {
  /** `(request, response)`, for every request but a preflight. */
  answer;
  /** Whether other origins may read replies, and which of their headers. */
  cors = { allowed: true, exposed: 'content-range, etag, content-encoding' };
  requests = [];
  preflights = 0;
  #responses = [];

  get sentBytes() {
    return this.#responses.reduce((sum, { sentBytes = 0 }) => sum + sentBytes, 0);
  }

  async handle(request, response) {
    if (this.cors.allowed) response.setHeader('access-control-allow-origin', '*');
    if (this.cors.exposed) response.setHeader('access-control-expose-headers', this.cors.exposed);
    if (request.method === 'OPTIONS') {
      this.preflights++;
      return send(response, 204, undefined, { 'access-control-allow-headers': 'authorization, range, x-key' });
    }
    this.requests.push(request);
    this.#responses.push(response);
    await this.answer(request, response);
  }
}
