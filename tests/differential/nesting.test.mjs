// The deepest queries that the limits allow fit the stack of the wasm build, and deeper ones are refused.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open } from 'quern';

const nested = (depth, open, inner, close) => open.repeat(depth) + inner + close.repeat(depth);

/** Each makes a query of a given depth, which is at most `limit`. */
const SHAPES = [
  { limit: 98, sql: (depth) => `select ${nested(depth, '(', 'x', ' + 1)')} as v from t` },
  { limit: 98, sql: (depth) => `select ${nested(depth, 'abs(', 'x', ')')} as v from t` },
  { limit: 98, sql: (depth) => `select ${nested(depth, 'cast(', 'x', ' as double)')} as v from t` },
  { limit: 98, sql: (depth) => `select ${nested(depth, 'case when x > 0 then ', 'x', ' end')} as v from t` },
  { limit: 98, sql: (depth) => `select x as v from t where ${nested(depth, 'not ', 'x > 0', '')}` },
  { limit: 48, sql: (depth) => nested(depth, 'select max(x) as x from (', 'from t', ')') },
  { limit: 48, sql: (depth) => nested(depth, `select x${' + x'.repeat(190)} - 190 * x as x from (`, 'from t', ')') },
  {
    limit: 48,
    sql: (depth) =>
      `from (${nested(depth - 1, `select x${' + 1'.repeat(190)} as x from (`, 'from t', ')')}) where x > 0`,
  },
  { limit: 495, sql: (depth) => `select ${nested(depth, '', 'x', ' + x')} from t` },
  {
    limit: 190,
    sql: (depth) => `select ${nested(depth / 2, '', 'x', '::text::int')} from t`,
  },
  { limit: 4900, sql: (depth) => `from t where ${nested(depth, '', 'x > 0', ' or x < 0')}` },
];

test('queries at the limits work, and those past them are refused', async () => {
  const db = await open({ storage: 'memory' });
  await db.import('t', [{ x: 1 }]);
  for (const { limit, sql } of SHAPES) {
    assert.equal((await db.sql(sql(limit))).numRows, 1, sql(2));
    assert.equal((await db.sql(`explain ${sql(limit)}`)).numRows, 1, sql(2));
    for (const factor of [2, 20]) await assert.rejects(db.sql(sql(limit * factor)), { code: 'limit' }, sql(2));
  }
  await db.close();
});
