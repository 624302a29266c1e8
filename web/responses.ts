// What the page and the worker both need to know of HTTP replies.

import { QuernError } from './errors.js';

/** A URL for messages: without its query, which may hold a secret. */
export function urlName(url: URL): string {
  return url.protocol.startsWith('http') ? url.origin + url.pathname : url.href.slice(0, 200);
}

export function statusError({ status }: Response, name: string): QuernError {
  const hint = status === 401 || status === 403 ? '; check the options headers and credentials' : '';
  const code = status === 404 || status === 410 ? 'not_found' : 'network';
  return new QuernError(code, `the server answered ${name} with status ${status}${hint}`, { file: name });
}

/** False also where another origin hides the header. */
export function isCompressed({ headers }: Response): boolean {
  return (headers.get('content-encoding') ?? 'identity') !== 'identity';
}

export function bodyLength(response: Response): number | undefined {
  const length = response.headers.get('content-length');
  return length === null || isCompressed(response) ? undefined : Number(length);
}
