// Random queries. One that is `ordered` has a total order; the rows of the others may come in any order.
// One that is `perilous` must fail if it fails in DuckDB.

import { Expressions } from './expressions.mjs';

/** Results are compared value by value in JavaScript, so they are kept to about this many rows. */
const ROWS = 3000;
/** Functions whose last digit depends on the maths library. Nothing is filtered, grouped or sorted by them. */
const INEXACT = [
  'ln(#)',
  'log(#)',
  'log2(#)',
  'exp(# / 1000)',
  'pow(#, 2)',
  '# ^ 0.5',
  'cbrt(#)',
  'atan(#)',
  'sin(small)',
  'degrees(#)',
];

/** Operations on extreme values, which overflow in the same rows in both engines. */
const PERILOUS =
  `huge + medium; huge - large; huge + huge; huge * small; huge * medium; -huge; abs(huge); huge // small;
  huge % large; huge // 7; huge % 1000; round(huge, -3); huge * 1.5; huge::double; huge::decimal(18,0); huge < wild;
  huge = wide; huge::text::bigint; wild::bigint; wild::decimal(18,3); try_cast(wild as bigint); wild::text; round(wild, 2);
  wild % 3; wide + amount; wide - huge; wide * rate; wide * medium; wide % 7; round(wide, 3); round(wide, -2); ceil(wide);
  wide::bigint; wide::double; wide::decimal(18,2); try_cast(wide as decimal(20,0)); wide::text; wide > amount;
  word::bigint; word::double; word::date; make_date(2021, small, 31); born + interval (large) month`.split(/;\s+/);

export function randomQuery(random, columns) {
  const make = new Expressions(random, columns);
  const rows = columns[0].cells.length;
  const maybe = (probability, text) => (random.chance(probability) ? text() : '');
  const direction = () => random.pick(['', '', ' desc', ' desc', ' nulls first', ' desc nulls first']);
  const named = (values, prefix) => values.map((value, index) => `${value} as ${prefix}${index}`);
  const names = (values, prefix) => values.map((_, index) => `${prefix}${index}`);
  const limit = () =>
    ` limit ${random.pick([0, 1, 7, 100, ROWS])}${maybe(0.3, () => ` offset ${random.pick([1, 50, 9000])}`)}`;
  const where = (extra = []) => {
    const terms = [...random.several(0, random.pick([1, 3]), () => make.of('boolean', random.integer(0, 2))), ...extra];
    return terms.length ? ` where ${terms.join(' and ')}` : '';
  };
  const from = () =>
    random.pick([
      () => 't',
      () => 't',
      () => 't',
      () => 't',
      () => `(select * from t${where()}) as u`,
      () => `(select * replace (${make.of('integer', 1)} % 50 as small) from t)`,
      () => `(from t order by ${random.pick(columns).name}${direction()}, id limit ${random.pick([5, 20_000])})`,
    ])();

  /** An aggregate whose value does not depend on the order of the rows. */
  const exactAggregate = () =>
    random.pick([
      () => 'count(*)',
      () => `count(${maybe(0.5, () => 'distinct ')}${make.value(1)})`,
      () => `${random.pick(['min', 'max'])}(${make.value(1)})`,
      () =>
        `sum(${maybe(0.2, () => 'distinct ')}${make.of(random.pick(['integer', 'decimal']), random.integer(0, 1))})`,
      () => 'sum(wide)',
    ])() + maybe(0.2, () => ` filter (where ${make.of('boolean', 1)})`);
  const aggregate = () =>
    random.pick([
      exactAggregate,
      exactAggregate,
      () => `avg(${maybe(0.2, () => 'distinct ')}${make.of('number', 0)})`,
      () => `avg(${random.pick(['wide', 'abs(huge // 2)'])})`,
      () => `sum(${make.of('double', 0)})`,
      () => `sum(${make.of('integer', 0)}) / count(*)`,
    ])();

  function projection() {
    const values = random.several(1, 4, () => make.of('any', random.integer(1, 3)));
    if (random.chance(0.2)) values.push(random.pick(INEXACT).replace('#', () => make.of('number', 0)));
    const thinned = rows > ROWS ? [`id % ${Math.ceil(rows / ROWS)} = 0`] : [];
    const list = random.chance(0.15) ? '*' : `id, ${named(values, 'v').join(', ')}`;
    return { sql: `select ${list} from ${from()}${where(thinned)}`, ordered: false };
  }

  function perilous() {
    const first = random.integer(0, rows);
    const range = `id between ${first} and ${first + random.pick([0, 3, 100])}`;
    return { sql: `select id, ${random.pick(PERILOUS)} as v from t where ${range}`, ordered: false, perilous: true };
  }

  function filter() {
    const terms = random.several(1, 3, () => make.predicate());
    const sql = `select count(*) as n, sum(id) as ids, ${aggregate()} as a from t where ${terms.join(random.pick([' and ', ' and ', ' or ']))}`;
    return { sql, ordered: true };
  }

  function sorted() {
    const keys = random
      .several(1, 3, () => make.value(1))
      .map((key) => `coalesce(${key})${direction()}`.replace(/^coalesce\((\w+)\)/, '$1'));
    const list = random.chance(0.3) ? '*' : `id, ${make.value(1)} as v`;
    const tail = rows > 3 * ROWS || random.chance(0.5) ? limit() : '';
    return {
      sql: `select ${list} from ${from()}${where()} order by ${keys.join(', ')}, id${direction()}${tail}`,
      ordered: true,
    };
  }

  function grouped() {
    const keys = random.several(0, random.pick([1, 1, 3]), () => make.value(random.integer(0, 2)));
    const aggregates = [exactAggregate(), ...random.several(0, 3, aggregate)];
    const by = random.pick([names(keys, 'k'), keys.map((_, index) => index + 1), ['all']]);
    let sql = `select ${[...named(keys, 'k'), ...named(aggregates, 'a')].join(', ')} from ${from()}${where()}`;
    if (keys.length) sql += ` group by ${by.join(', ')}`;
    sql += maybe(0.2, () => ` having ${random.pick(['count(*) > 1', 'a0 is not null', 'min(id) % 2 = 0'])}`);
    return finish(sql, [...(random.chance(0.5) ? ['a0'] : []), ...names(keys, 'k')]);
  }

  function distinct() {
    const values = random.several(1, 3, () => make.value(1));
    return finish(`select distinct ${named(values, 'k').join(', ')} from ${from()}${where()}`, names(values, 'k'));
  }

  /** Orders and cuts a query whose rows differ in `keys`, or counts them. */
  function finish(sql, keys) {
    if (keys.length === 0 || (rows <= 3 * ROWS && random.chance(0.5))) return { sql, ordered: false };
    if (random.chance(0.2)) return { sql: `select count(*) as n, max(${keys[0]}) as m from (${sql})`, ordered: true };
    return { sql: `${sql} order by ${keys.map((key) => key + direction()).join(', ')}${limit()}`, ordered: true };
  }

  return random.pick([projection, projection, perilous, filter, filter, sorted, grouped, grouped, distinct])();
}
