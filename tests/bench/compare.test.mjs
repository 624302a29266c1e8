// The benchmark's figures count only if its comparison of answers would notice a wrong one.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { difference } from '../../bench/compare.mjs';
import { answerOf } from '../../bench/page/answer.mjs';

/** Compares two results, each a list of columns, as they would arrive from the page. */
function compare(sql, ...results) {
  const named = (columns) => columns.map((values, i) => ({ name: `c${i}`, values }));
  const [a, b] = results.map((columns) => JSON.parse(JSON.stringify(answerOf(named(columns), sql))));
  return difference(a, b, sql);
}

for (const length of [10, 60_000]) {
  test(`results of ${length} rows differ by any value, and by order only under ORDER BY`, () => {
    const ids = Array.from({ length }, (_, i) => i);
    const names = ids.map((id) => (id % 3 ? `é${id}` : null));
    const reversed = [ids.toReversed(), names.toReversed()];
    assert.equal(compare('order by', [ids, names], [BigInt64Array.from(ids, BigInt), names]), undefined);
    assert.equal(compare('', [ids, names], reversed), undefined);
    assert.ok(compare('order by', [ids, names], reversed));
    for (const wrong of [
      [ids.with(5, 5 + 1e-12), names],
      [ids.with(0, null), names],
      [ids.with(5, '5'), names],
      [ids, names.with(3, 'null')],
      [ids, names.with(1, names[2]).with(2, names[1])],
      [ids.slice(1), names.slice(1)],
      [ids],
    ]) {
      assert.ok(compare('', [ids, names], wrong));
    }
  });
}

test('only sums of floats may differ, and only in their last digits', () => {
  assert.equal(compare('sum(x)', [[0.1 + 0.2]], [[0.3]]), undefined);
  assert.ok(compare('sum(x)', [[0.300001]], [[0.3]]));
  assert.ok(compare('sum(x)', [[1e12 + 1]], [[1e12]]));
  assert.ok(compare('avg(x)', [[Number.NaN]], [[null]]));
});
