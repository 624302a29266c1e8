// The deepest queries that the limits allow fit the stack of the wasm build, and deeper ones are refused.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open } from 'quern';

const nested = (depth, open, inner, close) => open.repeat(depth) + inner + close.repeat(depth);

const each = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const chain = (depth, step) =>
  `with c0 as (from t), ${each(depth, (n) => `c${n + 1} as (${step(`c${n}`)})`)} from c${depth}`;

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
  { limit: 32, sql: (depth) => nested(depth, 'select (', 'select 1', ') as x') },
  { limit: 32, sql: (depth) => `from t o where ${nested(depth, 'exists (from t where x = o.x and ', 'true', ')')}` },
  { limit: 32, sql: (depth) => nested(depth, 'from t where x + 9 not in (', 'from t', ')') },
  {
    limit: 100,
    sql: (count) => `select ${each(count, (n) => `(select count(*) + ${n} from t u where u.x < t.x)`)} from t`,
  },
  {
    limit: 100,
    sql: (count) => `from t where ${each(count, (n) => `x not in (select x + ${n + 1} from t)`).join(' and ')}`,
  },
  { limit: 90, sql: (depth) => chain(depth, (last) => `select rank() over (order by x) as x from ${last}`) },
  {
    limit: 60,
    sql: (depth) => chain(depth, (last) => `select a.x + 0 as x from ${last} a, ${last} b where a.x = b.x`),
  },
  { limit: 64, sql: (count) => `select ${each(count, (n) => `sum(x) over (partition by x + ${n})`)} from t` },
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
