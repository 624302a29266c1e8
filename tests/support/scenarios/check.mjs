// Assertions and helpers for scenarios, which run unchanged in Node and in a page.

function spell(value) {
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value === 'string') return JSON.stringify(value);
  if (typeof value !== 'object' || value === null) return Object.is(value, -0) ? '-0' : String(value);
  if (value instanceof Date) return `Date(${value.toISOString()})`;
  if (Symbol.iterator in value) return `${value.constructor.name}[${Array.from(value, spell).join(', ')}]`;
  const members = Object.entries(value).map(([name, member]) => `${spell(name)}: ${spell(member)}`);
  return `{${members.join(', ')}}`;
}

/** Equal in value, in type and in the order of members. */
export function same(actual, expected) {
  const [got, wanted] = [spell(actual), spell(expected)];
  if (got !== wanted) throw new Error(`expected ${wanted.slice(0, 2000)}\n but got ${got.slice(0, 2000)}`);
}

/** What a promise rejects with, or a function throws. */
export async function failure(work) {
  try {
    await (typeof work === 'function' ? work() : work);
  } catch (error) {
    return error;
  }
  throw new Error('expected a failure, but there was none');
}

export async function refused(work, code, pattern) {
  const error = await failure(work);
  if (error.name === 'QuernError' && new RegExp(`^(?:${code})$`).test(error.code) && pattern.test(error.message))
    return error;
  throw new Error(`expected a ${code} error like ${pattern}, but got ${error.name} ${error.code}: ${error.message}`);
}

export const bytesOf = (text) => new TextEncoder().encode(text);

export const rowsOf = async (db, sql, params) => (await db.sql(sql, params)).rows();

export const scalar = async (db, sql, params) => Object.values((await rowsOf(db, sql, params))[0])[0];

/** CSV of `count` rows: `id` from 0, `bucket` of ten values, and a `label` that hardly compresses. */
export function numbersCsv(count) {
  const line = (_, id) => `${id},${id % 10},x${Math.imul(id + 1, 2654435761).toString(36)}\n`;
  return `id,bucket,label\n${Array.from({ length: count }, line).join('')}`;
}

/** A stream that gives `text` and then stalls, with promises that it has been read dry and been cancelled. */
export function stalledStream(text) {
  const events = {};
  const [drained, cancelled] = ['drain', 'cancel'].map(
    (name) => new Promise((resolve) => Object.assign(events, { [name]: resolve })),
  );
  const source = {
    start: (controller) => controller.enqueue(bytesOf(text)),
    pull: events.drain,
    cancel: events.cancel,
  };
  return { stream: new ReadableStream(source, { highWaterMark: 0 }), drained, cancelled };
}
