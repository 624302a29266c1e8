import assert from 'node:assert/strict';
import { test } from 'node:test';
import { makeRand, pick, range } from '../../bench/data/random.mjs';
import { bytesOf, refused, rowsOf } from '../support/scenarios/check.mjs';
import { exported, memoryDatabase, read, survivesDamage } from './support.mjs';

const db = await memoryDatabase();

function randomRows(seed, count) {
  const rand = makeRand(seed);
  const text = () => range(rand(12), () => pick(rand, [...'ab"\\\n\t,]}é語😀\u0001'])).join('');
  const number = () =>
    pick(rand, [rand(100) - 50, rand(1e6) / 100, (rand(1e9) - 5e8) / 7, rand(9) * 10 ** (rand(30) - 20)]);
  const nested = (depth) =>
    pick(rand, [
      text,
      number,
      () => null,
      () => rand(2) > 0,
      () => range(rand(depth), () => nested(depth - 1)),
      () => ({ [`k${text()}`]: depth && nested(depth - 1) }),
    ])();
  const makers = { id: () => rand(1000), 'a "b"': text, x: number, flag: () => rand(2) > 0, nested: () => [nested(3)] };
  const entries = () =>
    Object.entries(makers)
      .filter(() => rand(10) > 0)
      .map(([name, make]) => [name, rand(10) ? make() : null]);
  return range(count, () => Object.fromEntries(rand(20) ? entries() : entries().reverse()));
}

const lines = (rows, end = '\n') => rows.map((row) => JSON.stringify(row) + end).join('');

test('every layout gives the table that the same objects give', async () => {
  for (const [seed, count] of [
    [1, 30],
    [2, 300],
    [3, 30_000],
  ]) {
    const rows = randomRows(seed, count);
    const expected = await read(db, rows);
    const layouts = [
      lines(rows),
      `\ufeff\r\n${lines(rows, '\r\n\r\n').trimEnd()}`,
      lines(rows, ''),
      JSON.stringify(rows),
      JSON.stringify(rows, null, 2).replace(
        /[^\0-\x7f]/g,
        (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
      ),
      rows.map((row) => JSON.stringify(row, null, '\t')).join('\n'),
    ];
    for (const [place, text] of layouts.entries()) assert.deepEqual(await read(db, text), expected, `layout ${place}`);
    for (const format of ['json', 'jsonl']) {
      const text = new TextDecoder().decode(await exported(db, 't', { format }));
      assert.deepEqual(
        format === 'json' ? JSON.parse(text) : text.trimEnd().split('\n').map(JSON.parse),
        expected.rows,
      );
    }
  }
});

test('no value is changed', async () => {
  const { types, rows } = await read(
    db,
    '{"id":9007199254740993,"long":123456789012345678901234,"fine":0.1234567890123456789,"zip":"007","day":"2024-01-02","n":NaN}',
  );
  assert.deepEqual(Object.values(types), ['integer', 'decimal(38,0)', 'decimal(38,19)', 'text', 'text', 'double']);
  assert.deepEqual(Object.values(rows[0]), [
    9007199254740993n,
    '123456789012345678901234',
    '0.1234567890123456789',
    '007',
    '2024-01-02',
    NaN,
  ]);
  assert.deepEqual((await read(db, '[{"day":"2024-01-02"}]', { types: { day: 'date' } })).types, { day: 'date' });
  assert.deepEqual((await read(db, '[1, 2.5, null]')).rows, [{ value: 1 }, { value: 2.5 }, { value: null }]);
});

test('an export with no rows is still JSON, and every type has a spelling', async () => {
  const text = async (sql, format) => new TextDecoder().decode(await exported(db, { sql }, { format }));
  assert.deepEqual(
    [JSON.parse(await text('select 1 where false', 'json')), await text('select 1 where false', 'jsonl')],
    [[], ''],
  );
  assert.equal(
    await text("select 1.50 a, timestamp '2024-01-02 03:04:05' b, interval 1 day c, 'inf'::double d", 'jsonl'),
    '{"a":1.50,"b":"2024-01-02T03:04:05","c":"1 day","d":"inf"}\n',
  );
});

test('a fault is placed, and bad lines can be skipped', async () => {
  const good = lines(range(60_000, (id) => ({ id })));
  const file = new File([good, '{"id": 1,, }\n{"id": 2}\n{"id": "cut'], 'log.jsonl');
  const error = await refused(db.import('u', file), 'format', /^log.jsonl, line 60001: .*a name in quotes.*badLines/);
  assert.equal(error.column, 10);
  const { rows, skipped } = await db.import('u', file, { badLines: 'skip' });
  assert.deepEqual([rows, skipped.lines.map(({ line }) => line)], [60_001, [60_001, 60_003]]);
  assert.deepEqual(await rowsOf(db, 'select count(id) n from u'), [{ n: 60_001 }]);
  for (const [text, code, pattern] of [
    ['[{"a":1},\n{"a":2}', 'format', /line 2.*ends where/],
    ['[{"a":1},', 'format', /no closing bracket/],
    ['[{"a":1}] x', 'format', /nothing after/],
    ['{"a":1,"a":2}', 'format', /"a" twice/],
    ['{"a":"\\ud800"}', 'format', /surrogate/],
    ['{"a":01}', 'format', /a value/],
    [`{"a":${'['.repeat(100_000)}`, 'limit', /128 levels/],
    [lines(range(30_000, (id) => ({ [`k${id}`]: 1 }))), 'limit', /too many different keys/],
    [`{"data":"${'x'.repeat(34e6)}"}`, 'limit', /32 MiB/],
  ])
    await refused(read(db, text), code, pattern);
});

test('a damaged file gives rows or an error, and never a fault', async () => {
  await survivesDamage(db, bytesOf(lines(randomRows(4, 10))), 400);
  await survivesDamage(db, bytesOf(JSON.stringify(randomRows(5, 10), null, 1)), 400);
});

test('JSON below a comment is refused, and not taken for CSV', async () => {
  for (const remark of ['// exported today', '# rows', '```json']) {
    await refused(
      db.import('remarked', bytesOf(`${remark}\n{"a": 1, "b": 2}\n{"a": 3, "b": 4}\n`)),
      'format',
      /line 1.*JSON/,
    );
  }
});
