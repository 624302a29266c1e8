// What must happen with each kind of host. A scenario attaches `url`, as the table `t`, from a `host` that it sets up.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { parseRange, serve } from '../support/server.mjs';
import { FILTERED, WIDE } from './fixtures.mjs';
import { Host, send, sendRange, sendWhole } from './host.mjs';

const ranged = (bytes, headers) => (request, response) => sendRange(request, response, bytes, headers);

const refusal = (code, message = /"t"/) => ({ isQuernError: true, code, message, file: /\/t\.qtx$/ });

/** Without a header to go by, a file that was replaced looks the same as one that was damaged. */
const MISMATCH = refusal(/^(changed|corrupt)$/, /attach(ed| it) again/);

const HUGE_BYTES = 2 ** 30;

const hugeFileWithoutRanges =
  (headers) =>
  async ({ call, host, url, file }) => {
    const zeros = Buffer.alloc(1 << 20);
    let sent = file.bytes.length;
    let ended;
    function* body() {
      yield file.bytes;
      for (; sent < HUGE_BYTES; sent += zeros.length) yield zeros.subarray(0, HUGE_BYTES - sent);
    }
    host.answer = (_, response) => {
      ended = pipeline(Readable.from(body(), { objectMode: false }), response.writeHead(200, headers)).catch(() => {});
    };
    await assert.rejects(call('attach', url), refusal('network', /ignores the Range header.*t\.qtx/));
    await ended;
    assert.ok(sent < HUGE_BYTES / 8, `${sent} bytes were sent`);
    assert.equal(host.requests.length, 1);
    assert.deepEqual(await call('tables'), []);
  };

/** `answer(file)` makes a host that compresses; the file must read right all the same, and not be sent over and over. */
const compressing =
  (answer) =>
  async ({ call, expectAnswers, host, url, file }) => {
    host.answer = answer(file.bytes);
    await call('attach', url);
    await expectAnswers(file);
    assert.ok(host.requests.length <= 2, `${host.requests.length} requests`);
  };

const GZIP = { 'content-encoding': 'gzip' };
const rangesOfTheGzip = (bytes) => ranged(gzipSync(bytes, { level: 1 }), GZIP);
const gzipOfEachRange = (bytes) => (request, response) => {
  const { start, end } = parseRange(request.headers.range, bytes.length) ?? {};
  if (start === undefined) return sendWhole(response, gzipSync(bytes, { level: 1 }), GZIP);
  const place = { 'content-range': `bytes ${start}-${end}/${bytes.length}` };
  return send(response, 206, gzipSync(bytes.subarray(start, end + 1)), { ...GZIP, ...place });
};

/** The file is replaced after one query, by a host that then answers as `answer(newBytes)` does. */
const replaced =
  (headers, answer, expected) =>
  async ({ call, expectAnswers, host, url, file, otherFile }) => {
    host.answer = ranged(file.bytes, headers);
    await call('attach', url);
    await expectAnswers(file, [FILTERED]);
    host.answer = answer(otherFile.bytes);
    await assert.rejects(call('sql', WIDE), expected);

    host.answer = ranged(otherFile.bytes);
    await call('detach');
    await call('attach', url);
    await expectAnswers(otherFile);
  };

/** Makes the host stall as `stall` does, starts `pending`, and aborts it once a request has arrived. */
async function abortWhileStalled({ call, host }, stall, pending) {
  const closed = [];
  const arrived = new Promise((resolve) => {
    host.answer = (request, response) => {
      closed.push(once(response, 'close'));
      stall(request, response);
      resolve();
    };
  });
  const rejected = assert.rejects(pending(), { message: 'the user gave up', isQuernError: false });
  await arrived;
  await call('abort', 'the user gave up');
  await rejected;
  // The connections are given back, or six such aborts would leave the browser none.
  await Promise.all(closed);
}

const silence = () => {};

/** Sends the headers and the first half of a range. */
const halfOf = (bytes, then) => (request, response) => {
  const { start, end } = parseRange(request.headers.range, bytes.length);
  response.writeHead(206, {
    'content-range': `bytes ${start}-${end}/${bytes.length}`,
    'content-length': end - start + 1,
  });
  response.write(bytes.subarray(start, (start + end) >> 1), () => then?.(response));
};

export const SCENARIOS = {
  async 'a host that ignores Range sends a small file once'({ call, expectAnswers, host, url, file }) {
    host.answer = (_, response) => sendWhole(response, file.bytes);
    await call('attach', url);
    await expectAnswers(file);
    assert.equal(host.requests.length, 1);
  },
  'a host that ignores Range is cut off if the file is large': hugeFileWithoutRanges({ 'content-length': HUGE_BYTES }),
  'a host that ignores Range is cut off if it gives no length and sends too much': hugeFileWithoutRanges({}),

  async 'HEAD, which a host may refuse, is never sent'({ call, expectAnswers, host, url, file }) {
    host.answer = (request, response) =>
      request.method === 'HEAD' ? send(response, 403) : sendRange(request, response, file.bytes);
    await call('attach', url);
    await expectAnswers(file);
    assert.deepEqual(new Set(host.requests.map(({ method }) => method)), new Set(['GET']));
  },

  async "the file's length need be in no header"({ call, expectAnswers, host, url, file }) {
    host.answer = (request, response) => {
      if (request.method === 'HEAD') return response.writeHead(200, { ...GZIP, 'content-length': 1234 }).end();
      const { start, end } = parseRange(request.headers.range, file.bytes.length);
      response.writeHead(206, { 'content-range': `bytes ${start}-${end}/*`, 'transfer-encoding': 'chunked' });
      return response.end(file.bytes.subarray(start, end + 1));
    };
    await call('attach', url);
    await expectAnswers(file);
  },

  'a host may give ranges of the gzipped file': compressing(rangesOfTheGzip),
  'a host may gzip each range': compressing(gzipOfEachRange),
  'a host may answer a range with the whole file, gzipped': compressing(
    (bytes) => (_, response) => sendWhole(response, gzipSync(bytes, { level: 1 }), GZIP),
  ),

  async 'compression is named as the cause if the file is too large to fetch whole'({ call, host, url, file }) {
    host.answer = rangesOfTheGzip(Buffer.concat([file.bytes], 40e6));
    await assert.rejects(call('attach', url), refusal('network', /compresses.*serve it uncompressed/));
  },

  'a replaced file is told by its ETag': replaced(
    { etag: '"1"' },
    (bytes) => ranged(bytes, { etag: '"2"' }),
    refusal('changed', /t\.qtx.*attach it again/),
  ),
  'a replaced file is told by a 416': replaced({}, (bytes) => ranged(bytes.subarray(0, 100)), refusal('changed')),
  'a replaced file that is sent whole is not mixed with the old': replaced(
    {},
    (bytes) => (_, response) => sendWhole(response, bytes),
    MISMATCH,
  ),

  async 'a replaced file of the same length and no ETag is told by its bytes'({ call, host, url, file, otherFile }) {
    host.answer = ranged(file.bytes);
    await call('attach', url);
    host.answer = ranged(Buffer.concat([otherFile.bytes], file.bytes.length));
    await assert.rejects(call('sql', WIDE), MISMATCH);
  },

  async 'a query reads its own columns in a few requests, and its repeat reads nothing'(given) {
    const { call, expectAnswers, host, url, file } = given;
    host.answer = ranged(file.bytes);
    await call('attach', url);
    const [requests, sentBytes] = [host.requests.length, host.sentBytes];
    const { rows, stats } = await call('sql', FILTERED);
    assert.deepEqual(rows, file.answers[FILTERED]);
    assert.deepEqual([stats.requests, stats.bytesRead], [host.requests.length - requests, host.sentBytes - sentBytes]);
    assert.ok(host.sentBytes < file.bytes.length / 3, `${host.sentBytes} of ${file.bytes.length} bytes`);
    assert.ok(host.requests.length <= 12, `${host.requests.length} requests`);

    await expectAnswers(file);
    const soFar = host.requests.length;
    await expectAnswers(file);
    assert.equal(host.requests.length, soFar);
    assert.ok(host.sentBytes <= file.bytes.length, `${host.sentBytes} of ${file.bytes.length} bytes`);
  },

  async 'columns that lie apart are requested at the same time'({ call, host, url, file }) {
    let [waiting, most] = [0, 0];
    host.answer = async (request, response) => {
      most = Math.max(most, ++waiting);
      await sleep(300);
      waiting--;
      sendRange(request, response, file.bytes);
    };
    await call('attach', url);
    await call('sql', 'select sum(kind), sum(rank) from t');
    assert.ok(most > 1);
  },

  async "the caller's headers go with every request"({ call, expectAnswers, host, url, file }) {
    host.answer = (request, response) =>
      request.headers.authorization === 'Bearer test' ? sendRange(request, response, file.bytes) : send(response, 401);
    await assert.rejects(call('attach', url), refusal('network', /401/));
    await call('attach', url, { headers: { authorization: 'Bearer test' } });
    await expectAnswers(file);
  },

  async 'a headers function is called for each request'({ call, expectAnswers, host, url, file }) {
    host.answer = ranged(file.bytes);
    await call('attach', url, { renewing: true });
    await expectAnswers(file);
    const tokens = host.requests.map(({ headers }) => headers.authorization);
    for (const token of tokens) assert.match(token, /^Bearer \d+$/);
    assert.ok(tokens.length > 1);
    assert.equal(new Set(tokens).size, tokens.length);
  },

  async 'headers do not follow a redirect to another origin'({ call, host, url, file }) {
    const other = Object.assign(new Host(), { answer: ranged(file.bytes) });
    const server = await serve({ handle: (request, response) => other.handle(request, response).then(() => true) });
    host.answer = (_, response) => send(response, 302, undefined, { location: `${server.url}/t.qtx` });
    try {
      await call('attach', url, { headers: { authorization: 'Bearer test' } });
      await call('detach');
      // Node follows it without them. A browser does not say where it leads.
      await call('attach', url, { headers: { 'x-key': 'test' } }).catch(({ message }) =>
        assert.match(message, /redirects/),
      );
      assert.ok(other.requests.every(({ headers }) => !headers.authorization && !headers['x-key']));
    } finally {
      await server.close();
    }
  },

  async 'a missing file is named'({ call, host, url }) {
    host.answer = (_, response) => send(response, 404);
    await assert.rejects(call('attach', url), refusal('not_found', /404/));
  },

  async 'a web page in place of the file is refused'({ call, host, url }) {
    host.answer = ranged(Buffer.from('<!doctype html><title>App</title>'.repeat(1000)));
    await assert.rejects(call('attach', url), refusal('corrupt', /not a Quern file/));
  },

  async 'a truncated file is refused when attached, or by the query that reaches its end'({ call, host, url, file }) {
    for (const length of [0, 100, 5000, 8200]) {
      host.answer = ranged(file.bytes.subarray(0, length));
      await assert.rejects(call('attach', url), refusal('corrupt'), `cut to ${length} bytes`);
      assert.deepEqual(await call('tables'), []);
    }
    host.answer = ranged(file.bytes.subarray(0, file.bytes.length >> 1));
    await call('attach', url);
    await assert.rejects(call('sql', WIDE), refusal('corrupt'));
  },

  async 'one altered bit fails the queries that read it, and no others'({ call, expectAnswers, host, url, file }) {
    const altered = Buffer.from(file.bytes);
    altered[altered.length >> 1] ^= 1;
    host.answer = ranged(altered);
    await call('attach', url);
    await assert.rejects(call('sql', WIDE), MISMATCH);
    await expectAnswers(file, [FILTERED]);
    // The bad bytes were not kept.
    host.answer = ranged(file.bytes);
    await expectAnswers(file);
  },

  async 'a query that the host fails works when the host recovers'({ call, expectAnswers, host, url, file }) {
    host.answer = ranged(file.bytes);
    await call('attach', url);
    host.answer = (_, response) => send(response, 503);
    await assert.rejects(call('sql', WIDE), refusal('network', /503/));
    host.answer = halfOf(file.bytes, (response) => response.destroy());
    await assert.rejects(call('sql', WIDE), refusal('network', /connection/));
    host.answer = ranged(file.bytes);
    await expectAnswers(file);
  },

  async 'attach can be aborted while the host stalls'(given) {
    const { call, expectAnswers, host, url, file } = given;
    await abortWhileStalled(given, silence, () => call('attach', url));
    assert.deepEqual(await call('tables'), []);
    host.answer = ranged(file.bytes);
    await call('attach', url);
    await expectAnswers(file);
  },

  async 'a query can be aborted while the host stalls, before or within a reply'(given) {
    const { call, expectAnswers, host, url, file } = given;
    host.answer = ranged(file.bytes);
    await call('attach', url);
    for (const stall of [silence, halfOf(file.bytes)]) await abortWhileStalled(given, stall, () => call('sql', WIDE));
    host.answer = ranged(file.bytes);
    await expectAnswers(file);
  },
};

/** Runs `scenario` with a host that lets another origin see none of the headers that it may hide. */
const withHiddenHeaders = (scenario) => (given) => {
  given.host.cors.exposed = undefined;
  return scenario(given);
};

export const CROSS_ORIGIN_SCENARIOS = {
  'Content-Range need not be exposed, and no preflight is sent': withHiddenHeaders(async (given) => {
    const { call, expectAnswers, host, url, file } = given;
    host.answer = ranged(file.bytes);
    await call('attach', url);
    await expectAnswers(file, [FILTERED]);
    assert.ok(host.sentBytes < file.bytes.length / 3);
    await expectAnswers(file, [WIDE]);
    assert.equal(host.preflights, 0);
  }),
  'ranges of the gzipped file are told with the headers hidden': withHiddenHeaders(compressing(rangesOfTheGzip)),
  'gzipped ranges are told with the headers hidden': withHiddenHeaders(compressing(gzipOfEachRange)),
  'a replaced file is told with the headers hidden': withHiddenHeaders(replaced({ etag: '"1"' }, ranged, MISMATCH)),

  async 'a host that does not allow the origin is named, with CORS as the cause'({ call, host, url, file }) {
    host.cors.allowed = false;
    host.answer = ranged(file.bytes);
    await assert.rejects(call('attach', url), refusal('network', /t\.qtx.*CORS/));
  },
};
