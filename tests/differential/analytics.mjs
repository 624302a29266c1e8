// Random analytic queries on two tables, `a` and `b`, which have the same columns.

/** Columns that sum exactly, or nearly so in any order. */
const EXACT = ['small', 'medium', 'large', 'amount', 'rate'];
const NUMBERS = [...EXACT, 'price'];
const KEYS = ['small', 'small', 'flag', 'word', 'rate', 'born', 'medium'];
const VALUES = [...NUMBERS, 'word', 'code', 'note', 'flag', 'born', 'seen', 'clock', 'huge', 'wide', 'wild'];
const COMPARISONS = ['=', '<>', '<', '<=', '>', '>='];
const PATTERNS = [
  'a',
  '^a',
  'b$',
  '^k0+(\\d\\d)',
  '(a|é)(b?)',
  '\\w+',
  '(\\W)',
  '[^a-c ]+',
  '(\\s)\\S',
  '\\ba',
  '(.)(.)',
  '[[:upper:]]',
  '\\pL{2,}',
  '(?i)école|σοφος',
  '[-%_[]',
  '(x)?a',
  'a*',
  '\\d{2}|\\.',
];
const ZONES = ['Europe/Paris', 'America/New_York', 'Australia/Lord_Howe', 'Asia/Kolkata', 'America/Sao_Paulo'];

export class Analytics {
  /** `tables` has each one's `rows`, and `make` for its expressions. */
  constructor(random, tables) {
    this.random = random;
    this.tables = tables;
    /** Whether every pair of rows can be tried. */
    this.isSmall = Math.max(tables.a.rows, tables.b.rows) <= 400;
  }

  pick(...choices) {
    const choice = this.random.pick(choices);
    return typeof choice === 'function' ? choice() : choice;
  }

  maybe(text, probability = 0.3) {
    return this.random.chance(probability) ? text : '';
  }

  source(name) {
    return this.random.chance(0.3) ? `(from ${name} where ${this.tables[name].make.predicate()})` : name;
  }

  key(column = this.pick(...VALUES)) {
    return `${column}${this.maybe(' desc')}${this.maybe(' nulls first')}`;
  }

  /** An aggregate whose value depends on no order but its own. */
  aggregate({ inWindow = false } = {}) {
    const [number, other, exact, value] = [NUMBERS, NUMBERS, EXACT, VALUES].map((names) => this.pick(...names));
    const [fraction, ordered] = [
      this.pick(0, 0.1, 0.25, 0.5, 0.9, 1),
      this.pick('word', 'code', 'born', 'seen', ...NUMBERS),
    ];
    const call = this.pick(
      'count(*)',
      `count(${value})`,
      `sum(${number})`,
      `avg(${number})`,
      `min(${value})`,
      `max(${value})`,
      `${this.pick('bool_and', 'bool_or', 'count_if')}(${this.pick('flag', 'small > 0')})`,
      `${this.pick('arg_min', 'arg_max')}(${value}, ${this.pick('id', '-id', 'id::text', 'id / 7')})`,
      `${this.pick('var_samp', 'var_pop')}(${number})`,
      `${this.pick('stddev', 'stddev_pop')}(${this.pick('small', 'medium', 'large')})`,
      `${this.pick('covar_samp', 'covar_pop')}(small, ${this.pick('small', 'rate')})`,
      `${this.pick('regr_count', 'regr_avgx', 'regr_avgy')}(${number}, ${other})`,
      `${this.pick('regr_slope', 'regr_r2', 'regr_sxx', 'regr_syy')}(${this.pick('small', 'large')}, id)`,
      `median(${this.pick('small', 'medium', 'price', 'word', 'born')})`,
      `quantile_cont(${this.pick('small', 'large', 'price')}, ${fraction})`,
      `quantile_disc(${ordered}, ${fraction})`,
      `${this.pick('first', 'last', 'any_value')}(${value} order by ${this.key()}, id)`,
      () =>
        inWindow && !this.isSmall
          ? 'count(*)'
          : `string_agg(${this.pick('word', 'code')}, '/' order by ${this.key()}, id)`,
      ...(inWindow ? [] : [`count(distinct ${value})`, `sum(distinct ${exact})`, `median(distinct small)`]),
      ...(inWindow ? [] : [`string_agg(distinct word order by word)`, `corr(id, ${this.pick('small', 'medium')})`]),
    );
    return call + this.maybe(` filter (where ${this.pick('flag', 'id % 3 = 0', 'small < 2')})`, 0.2);
  }

  several(make) {
    return this.random.several(1, 3, (_, index) => `${make()} as v${index}`).join(', ');
  }

  grouping() {
    const keys = [...new Set(this.random.several(1, 3, () => this.pick(...KEYS)))];
    const by = this.pick(
      `${keys}`,
      `rollup(${keys})`,
      `cube(${keys})`,
      `grouping sets ((${keys}), (), (${keys[0]}), (${keys.at(-1)}))`,
      `${keys[0]}, rollup(${keys.slice(-2)})`,
    );
    const select = `${keys}, grouping(${keys}) as g, ${this.several(() => this.aggregate())}`;
    return this.random.chance(0.2)
      ? `select ${this.several(() => this.aggregate())} from ${this.source('a')}`
      : `select ${select} from ${this.source('a')} group by ${by}${this.maybe(' having count(*) > 1')}`;
  }

  frame(units, offset) {
    const edges = ['unbounded preceding', `${offset()} preceding`, 'current row', `${offset()} following`];
    const start = this.random.integer(0, 3);
    const ends = [`${offset()} preceding`, 'current row', `${offset()} following`, 'unbounded following'];
    return `${units} between ${edges[start]} and ${this.pick(...ends.slice(Math.max(0, start - 1)))}`;
  }

  windowCall() {
    const partition = this.maybe(`partition by ${this.random.several(1, 2, () => this.pick(...KEYS))}`, 0.7);
    const [value, count] = [this.pick(...VALUES), () => this.pick(0, 1, 2, 5, 100)];
    const [tied, total] = [
      `${partition} order by ${this.key()}`,
      `${partition} order by ${this.maybe(`${this.key()},`, 0.7)} id`,
    ];
    const nulls = this.maybe(' ignore nulls');
    // Ordered aggregates and quantiles of text take time for each row of each frame.
    const aggregate = () => {
      const call = this.aggregate({ inWindow: true });
      return this.isSmall || !/word|code/.test(call.match(/^(median|quantile_disc)\(\w+/)?.[0] ?? '')
        ? call
        : 'count(*)';
    };
    const ranged = this.pick(
      ['small', count],
      ['amount', () => this.pick(0, 0.05, 2)],
      ['price', () => this.pick(0, 0.125, 50)],
      ['born', () => `interval ${this.pick('1 day', '10 days', '1 month')}`],
      ['seen', () => `interval ${this.pick('1 hour', '3 days')}`],
    );
    return this.pick(
      `${this.pick('rank()', 'dense_rank()', 'percent_rank()', 'cume_dist()')} over (${tied})`,
      `${this.pick('row_number()', `ntile(${count() + 1})`)} over (${total})`,
      `${this.pick('lag', 'lead')}(${value}${this.pick('', `, ${count() + 1}`, `, 2, ${value}`)}${nulls}) over (${total})`,
      `${this.pick('first_value', 'last_value')}(${value}${nulls}) over (${total} ${this.maybe(this.frame('rows', count), 0.7)})`,
      `nth_value(${value}, ${count() + 1}${nulls}) over (${total} ${this.frame('rows', count)})`,
      `count(distinct ${value}) over (${this.pick(partition, tied)})`,
      () => `${aggregate()} over (${this.pick(partition, tied)})`,
      () => `${aggregate()} over (${total} ${this.frame('rows', count)})`,
      () => `${aggregate()} over (${tied} ${this.frame('groups', count)})`,
      () => `${aggregate()} over (${partition} order by ${this.key(ranged[0])} ${this.frame('range', ranged[1])})`,
    );
  }

  window() {
    const [key, order] = [this.pick(...KEYS), this.key()];
    const rank = `${this.pick('row_number', 'rank')}() over (partition by ${key} order by ${order}, id)`;
    return this.pick(
      ...Array(6).fill(() => `select id, ${this.several(() => this.windowCall())} from ${this.source('a')}`),
      `select id, word from ${this.source('a')} qualify ${rank} ${this.pick('= 1', '<= 3', '< 3', '> 2')}`,
      `select id, word from ${this.source('a')} qualify rank() over (partition by ${key} order by ${order}) <= 2`,
      `select id, n from (select *, ${rank} n from a) where n <= 2 and ${this.tables.a.make.predicate()}`,
      `select distinct on (${key}) ${key}, id from ${this.source('a')} order by ${key}, ${order}, id`,
      `select ${key}, sum(count(*)) over (order by ${key}) n, rank() over (order by sum(small)) r from a group by ${key}`,
    );
  }

  /** A summary of a window over few partitions, in which each row's value counts along with its id. */
  longWindow() {
    const call = this.windowCall().replace(
      /partition by [\w,]+/,
      this.pick('partition by flag', 'partition by word', ''),
    );
    // DuckDB takes minutes over the quantiles of wide frames.
    if (/^(median|quantile)/.test(call) && !/rows between \d+ preceding and (\d|current)/.test(call))
      return this.longWindow();
    const isRounded = /^(avg|var|stddev|covar|regr|percent|cume|median|quantile_cont|sum\(price)|wild|price/.test(call);
    const value = isRounded
      ? 'count(v) n, count(v) filter (id % 2 = 0) m'
      : 'count(v) n, sum(levenshtein(right(v::text, 6), id::text)) m';
    return `select id // 20000 k, ${value} from (select id, ${call} v from a) group by k`;
  }

  /** A condition between rows of `own` and of one of the `outer` tables. */
  correlation(own, outer) {
    const [other, key] = [this.pick(...outer), this.pick(...KEYS)];
    const narrow = [`${own}.id = ${other}.medium`, `${own}.medium = ${other}.id`, `${own}.id % 5000 = ${other}.id + 1`];
    const wide = [`${own}.${key} = ${other}.${key}`, `${own}.${key} is not distinct from ${other}.${key}`];
    const loose = [
      `${own}.small ${this.pick(...COMPARISONS)} ${other}.small`,
      `${other}.flag`,
      `(${own}.flag or ${other}.small > 1)`,
    ];
    const first = this.pick(...narrow, ...(this.isSmall ? [...wide, ...wide, ...loose] : []));
    return first + this.maybe(` and ${this.pick(...wide, ...loose, `${own}.small > 0`)}`, 0.5);
  }

  /** The `from` and `where` of a subquery, whose table is named by its depth. */
  inner(outer, own) {
    const conditions = [this.maybe(this.correlation(own, outer), 0.75)];
    if (outer.length < 3 && this.random.chance(0.2)) conditions.push(this.test([...outer, own]));
    const where = conditions.filter(Boolean).join(' and ');
    const from = `from ${this.source(this.pick('a', 'b', 'b'))} ${own}${where && ` where ${where}`}`;
    const [column, others] = [this.pick(...VALUES), 'select * replace (-1 - id as id) from b'];
    return this.pick(
      ...Array(8).fill(from),
      `from (select * ${from} order by ${this.key(`${own}.${column}`)}, ${own}.id limit ${this.pick('1', '3 offset 1')}) ${own}`,
      `from (select * ${from} qualify row_number() over (partition by ${own}.flag order by ${own}.id) < 3) ${own}`,
      () =>
        `from (select * ${from} ${this.pick(`union all ${others}`, `union ${others}`, 'except from b')} where id < 9) ${own}`,
      () =>
        `from (select ${own}.* from (select * ${from}) ${own} ${this.pick('', 'left', 'semi')} join ` +
        `(select * from b j where ${this.correlation('j', outer)}) j on j.id % 7 = ${own}.id % 7) ${own}`,
    );
  }

  scalar(outer) {
    const [own, last, number] = [`t${outer.length}`, outer.at(-1), this.pick(...EXACT)];
    const inner = this.inner(outer, own);
    return this.pick(
      `(select ${this.pick('count(*)', `sum(${own}.${number})`, `max(${own}.${number})`, 'count(*) + 1')} ${inner})`,
      `(select coalesce(min(${own}.${number}), ${last}.small) ${inner})`,
      `(select count(distinct ${own}.word) ${inner} having count(*) ${this.pick('<', '>')} 2)`,
      `(select ${own}.${number} ${inner} order by ${own}.id desc limit 1)`,
      `(select max(n) from (select count(*) n ${inner} group by ${own}.flag))`,
      ...(this.isSmall ? [`(select sum(${own}.small * ${last}.small) ${inner})`] : []),
    );
  }

  test(outer) {
    const [own, last, key] = [`t${outer.length}`, outer.at(-1), this.pick(...KEYS, 'id', 'code')];
    const not = this.maybe('not ', 0.5);
    return this.pick(
      () => `${not}exists (select * ${this.inner(outer, own)})`,
      () => `${last}.${key} ${not}in (select ${own}.${key} ${this.inner(outer, own)})`,
      () => `${last}.small + 1 ${not}in (select ${own}.${this.pick('small', 'amount')} ${this.inner(outer, own)})`,
      () =>
        `${last}.${key} ${this.pick(...COMPARISONS)} ${this.pick('any', 'all')} (select ${own}.${key} ${this.inner(outer, own)})`,
      () => `${last}.${this.pick(...EXACT)} ${this.pick(...COMPARISONS)} ${this.scalar(outer)}`,
    );
  }

  subquery() {
    const [from, outer] = [`from ${this.source('a')} o`, ['o']];
    const lateral = () =>
      `(select t1.id as found, o.small + t1.small as total ${this.inner(outer, 't1')} order by t1.id limit 2) l`;
    return this.pick(
      () => `select id ${from} where ${this.test(outer)}`,
      () =>
        `select id ${from} where ${this.test(outer)} ${this.pick('and', 'or')} ${this.pick('flag', () => this.test(outer))}`,
      () => `select id, ${this.test(outer)} as v ${from}`,
      () => `select id, ${this.scalar(outer)} as v ${from}`,
      () => `select flag, sum(${this.scalar(outer)}) as v ${from} group by flag`,
      () => `select o.id, l.* ${from}${this.pick(`, ${lateral()}`, ` left join lateral ${lateral()} on true`)}`,
      `select small, (select count(*) from b where b.small = o.small) v ${from} group by small having count(*) > (select count(*) / 500 from b)`,
      `select id ${from} where (small, word) ${this.isSmall ? this.maybe('not', 0.5) : ''} in (select small, word from ${this.source('b')})`,
    );
  }

  named() {
    const [key, number] = [this.pick(...KEYS), this.pick(...EXACT)];
    const totals = `c as (select ${key} k, sum(${number}) n from ${this.source('a')} group by all)`;
    const operation = this.pick('union', 'intersect', 'except') + this.maybe(' all', 0.6);
    const time = this.pick('seen', 'born', 'medium', 'price', 'amount');
    return this.pick(
      `with ${totals} select * from c where n = (select max(n) from c)`,
      `with ${totals}, d as (from c where k is not null) select d.k, c.n from d join c using (k)`,
      `select ${key}, flag f from ${this.source('a')} ${operation} select ${key}, flag from ${this.source('b')}`,
      `with recursive r(id, steps) as (select id, 0 from a where id % 7 = 0 union all ` +
        `select b.small + b.id, steps + 1 from r join b on b.id = r.id where steps < 4) from r`,
      `with recursive r(id) as (select small from b union select a.medium % 50 from a join r on a.id = r.id) from r`,
      `select l.id, r.${time} from ${this.source('a')} l asof ${this.maybe('left', 0.5)} join ${this.source('b')} r ` +
        `on ${this.maybe(`l.${key} = r.${key} and`, 0.7)} l.${time} ${this.pick('>=', '>', '<=', '<')} r.${time}`,
      `select r.range, count(a.id) n from range(${this.pick('5', '-3, 9', '9, -4, -2', '0, 0')}) r left join a on small = range group by all`,
      `select * from (values (1, 'a'), (null, 'b'), (2.5, null)) v(n, w) left join (select small n, count(*) from a group by 1) using (n)`,
    );
  }

  scalarFunctions() {
    const [text, pattern] = [this.pick('word', 'code', 'note'), this.pick(...PATTERNS)];
    const [group, [from, to]] = [/\((?!\?)/.test(pattern) ? this.pick(0, 1) : 0, [0, 1].map(() => this.pick(...ZONES))];
    const format = this.pick('%Y-%m-%d %H:%M:%S', '%d/%m/%y %I:%M %p', '%b %-d, %Y', '%A %d %B %Y %H%M%S.%f', '%Y %j');
    // Every half hour of a fortnight in which clocks change.
    const change = `(timestamp '${this.pick('2021-03-13', '2021-03-27', '2021-10-02', '2021-10-30', '2018-02-17')}' + interval (id % 700 * 30) minute)`;
    const value = this.pick(
      `regexp_matches(${text}, '${pattern}'${this.maybe(", 'i'")})`,
      `${text} ${this.pick('~', '!~', '~*', '!~*', 'similar to')} '${pattern}.*'`,
      `regexp_extract(${text}, '${pattern}', ${group})`,
      `regexp_replace(${text}, '${pattern}', '<\\${group}>'${this.maybe(", 'g'", 0.5)})`,
      `array_length(regexp_extract_all(${text}, '${pattern.replace('a*', 'a+')}'))`,
      `string_split(${text}, '${this.pick('-', ' ', 'ab')}')[${this.pick(1, 2, -1, 0)}]::text`,
      `strptime(strftime(seen, '${format}'), '${format}')`,
      `try_strptime(word, '%Y-%m-%d')`,
      `${this.pick('seen', change)} at time zone '${from}' at time zone '${to}'`,
      `translate(${text}, 'abé0', 'x😀')`,
      `levenshtein(word, code)`,
      `hex(${this.pick('word', 'huge')})`,
      `${this.pick('gcd', 'lcm')}(medium, small)`,
      `${this.pick('tanh', 'even')}(price)`,
      `bit_count(huge)`,
    );
    return `select id, ${value} as v from ${this.source('a')}`;
  }

  query() {
    return this[this.pick('grouping', 'window', 'window', 'subquery', 'subquery', 'named', 'scalarFunctions')]();
  }
}
