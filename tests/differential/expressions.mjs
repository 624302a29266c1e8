// Random expressions, from templates. `{text}` stands for an expression of that family, and `<unit>` for one of CHOICES.

const CHOICES = {
  n: ['0', '1', '2', '3', '5', '-1', '-2', '-4', '10'],
  // DuckDB rounds a null decimal to 0 if asked to drop all its digits.
  places: ['0', '1', '3', '10', '-1'],
  divisor: ['2', '3', '7', '-5', '100'],
  compare: ['=', '=', '<>', '<', '<=', '>', '>='],
  not: ['', '', 'not'],
  unit: ['year', 'quarter', 'month', 'week', 'day', 'hour', 'minute', 'second', 'decade', 'millisecond'],
  part: [
    'year',
    'quarter',
    'month',
    'week',
    'day',
    'dayofweek',
    'isodow',
    'dayofyear',
    'isoyear',
    'yearweek',
    'century',
    'decade',
    'hour',
    'minute',
    'second',
    'millisecond',
    'microsecond',
  ],
  needle: ["'a'", "'ab'", "''", "' '", "'é'", "'00'", "'%'", "'_'", "'k0'", "'😀'", "'-'"],
  format: ["'%Y-%m-%d'", "'%d/%-m/%y %H:%M:%S.%f'", "'%a %A %b %B'", "'%j %G-%V %u %w'", "'%-I %p %g%%'", "'%c'"],
};

const PATTERN_PIECES = ['%', '%', '%', '_', 'a', 'b', 'A', 'é', 'É', 'k0', '0', '1', ' ', 'σ', 'İ', 'ПРИ', '😀', 'SS'];

/** For every family, written T. */
const GENERAL = [
  'case when {boolean} then {T} else {T} end',
  'case when {boolean} then {T} when {boolean} then {T} end',
  'case {integer} % 3 when 0 then {T} when 1 then {T} else {T} end',
  'coalesce({T}, {T})',
  'coalesce({T}, null, {T}, {T})',
  'nullif({T}, {T})',
  'greatest({T}, {T})',
  'least({T}, {T}, {T})',
  'if({boolean}, {T}, {T})',
];

const TEMPLATES = {
  integer: [
    '({integer} + {integer})',
    '({integer} - {integer} * <n>)',
    '({integer} % 1000 * {integer})',
    '(-{integer})',
    '({integer} // <divisor>)',
    '({integer} % <divisor>)',
    '({integer} % nullif({integer}, 0))',
    'case when small <> 0 then {integer} // small end',
    'abs({integer})',
    'sign({number})::bigint',
    'round({integer}, <n>)',
    '({integer} & {integer} | 5)',
    'xor({integer}, {integer} >> 2)',
    'length({text})',
    'strlen({text})',
    'ascii({text})::bigint',
    'strpos({text}, <needle>)',
    'position({text} in {text})',
    '<part>({moment})',
    "date_part('<part>', {moment})::bigint",
    'extract(hour from {time})::bigint',
    "date_diff('<unit>', {moment}, {moment})",
    '({date} - {date})',
    'epoch_ms({timestamp})',
    'try_cast({double} as bigint) % 100000',
    '{decimal}::bigint',
    '{boolean}::bigint',
    'try_cast(word as bigint)',
  ],
  double: [
    '({double} + {number})',
    '({number} - {double})',
    '({double} * {number})',
    '({number} / {number})',
    '(-{double})',
    '({double} % <divisor>)',
    'abs({double})',
    'sqrt({number})',
    'floor({double})',
    'ceil({double})',
    'round({double})',
    'round({double}, <n>)',
    'trunc({double})',
    '{number}::double',
    'epoch({moment})',
    '{double}::text::double',
  ],
  decimal: [
    '({decimal} + {decimal})',
    '({decimal} - {integer})',
    '(amount * rate)',
    '({decimal} * <n>)',
    '({integer} * 1.5)',
    '(-{decimal})',
    'abs({decimal})',
    'round({decimal}, <places>)',
    'floor({decimal})',
    'ceil({decimal})',
    'trunc({decimal}, 1)',
    '({decimal} % 0.7)',
    'try_cast({decimal} as decimal(5,1))',
    'try_cast({integer} as decimal(6,2))',
    '{decimal}::decimal(24,3)',
    'try_cast(price as decimal(12,1))',
    'try_cast(word as decimal(6,2))',
  ],
  text: [
    'lower({text})',
    'upper({text})',
    'trim({text})',
    'ltrim({text}, <needle>)',
    'rtrim({text}, {text})',
    'substring({text}, <n>)',
    'substring({text}, <n>, <n>)',
    'substring({text} from small for 2)',
    'left({text}, <n>)',
    'right({text}, {integer} % 5)',
    '({text} || {text})',
    "({text} || '/' || {integer})",
    'concat({text}, {integer}, {boolean})',
    'concat_ws(word, {text}, {date})',
    'replace({text}, <needle>, word)',
    'split_part({text}, <needle>, <n>)',
    "lpad({text}, <n>, 'é*')",
    "rpad({text}, 7, '.')",
    'repeat(word, <n>)',
    'reverse({text})',
    '{integer}::text',
    "replace({double}::text, '-nan', 'nan')",
    'amount::text',
    '{date}::text',
    '{timestamp}::text',
    '{time}::text',
    'strftime({moment}, <format>)',
    'monthname({moment})',
    '({timestamp} - {timestamp})::text',
  ],
  boolean: [
    '({boolean} and {boolean})',
    '({boolean} or {boolean})',
    '({boolean} or {boolean} and {boolean})',
    '(not {boolean})',
    '({boolean} is <not> true)',
    '({boolean} is <not> false)',
    '({any} is <not> null)',
    '({number} <compare> {number})',
    '({text} <compare> {text})',
    '({moment} <compare> {moment})',
    '({time} <compare> {time})',
    '({boolean} <compare> {boolean})',
    '({number} <not> between {number} and {number})',
    '({text} is <not> distinct from {text})',
    '({number} is <not> distinct from {number})',
    '({integer} <not> in ({integer}, 2, {integer}))',
    '({text} <not> like <pattern>)',
    '({text} <not> ilike <pattern>)',
    '({text} like word)',
    "({text} like '%!%%' escape '!')",
    'contains({text}, <needle>)',
    'starts_with({text}, <needle>)',
    'ends_with({text}, {text})',
    'isnan({double})',
    '({timestamp} - {timestamp} > interval <n> month)',
  ],
  date: [
    '({date} + <n>)',
    '({date} - ({integer} % 500)::int)',
    '{timestamp}::date',
    'last_day({moment})',
    'make_date(2000 + small, 2, 28)',
    'time_bucket(interval 2 week, {date})',
  ],
  timestamp: [
    "date_trunc('<unit>', {moment})",
    '({moment} + interval (<n>) <unit>)',
    '({moment} - interval (small) <unit>)',
    "({timestamp} + interval '1 month 2 days 03:04:05')",
    '{date}::timestamp',
    '({date} + {time})',
    'time_bucket(interval 90 minute, {timestamp})',
    'time_bucket(interval 5 month, {timestamp})',
  ],
  time: ['{timestamp}::time', '({time} + interval (<n>) hour)'],
};

const FALLBACKS = {
  integer: '1',
  double: '1.5',
  decimal: '1.25',
  text: 'a',
  boolean: 'true',
  date: '2020-02-29',
  timestamp: '2020-02-29 12:00:00',
  time: '12:00:00',
};
const UNIONS = { number: ['integer', 'double', 'decimal'], moment: ['date', 'timestamp'], any: Object.keys(TEMPLATES) };

const quoted = (text) => `'${text.replaceAll("'", "''")}'`;

export class Expressions {
  constructor(random, columns) {
    this.random = random;
    this.columns = columns;
  }

  /** A value that the column is likely to hold, so that comparisons land on the edges of pages. */
  literal(column) {
    const { family, cells } = column;
    const cell = (this.random.pick(cells) ?? FALLBACKS[family]).slice(0, 60).toWellFormed();
    if (family === 'boolean') return cell;
    if (family === 'decimal') return `(${cell})`;
    return `${quoted(cell)}::${column.type}`;
  }

  /** An expression of the family, at most `depth` operations deep, that does not overflow. */
  of(wanted, depth) {
    const { random } = this;
    const family = UNIONS[wanted] ? random.pick(UNIONS[wanted]) : wanted;
    if (family === 'boolean' && random.chance(depth > 0 ? 0.3 : 0.8)) return this.predicate();
    if (depth <= 0 || random.chance(0.2)) {
      const column = random.pick(this.columns.filter((column) => column.family === family && !column.extreme));
      if (random.chance(0.8)) return column.name;
      return random.chance(0.1) ? `null::${column.type}` : this.literal(column);
    }
    const template = random.pick(random.chance(0.2) ? GENERAL : TEMPLATES[family]);
    const text = template.replace(/\{(\w+)\}|<(\w+)>/g, (_, inner, choice) => {
      if (inner) return this.of(inner === 'T' ? family : inner, depth - 1);
      return choice === 'pattern' ? this.pattern() : random.pick(CHOICES[choice]);
    });
    return /^\w+\(.*\)$|^\(/s.test(template) && !template.includes('::') ? text : `(${text})`;
  }

  pattern() {
    const inner = this.random.several(1, 3, () => this.random.pick(PATTERN_PIECES)).join('');
    return quoted(this.random.pick([`%${inner}%`, `%${inner}%`, `${inner}%`, `%${inner}`, inner]));
  }

  /** A test of one column against constants, which is what scans run on encoded pages. */
  predicate() {
    const { random } = this;
    const column = random.pick(this.columns);
    const { name, family } = column;
    const value = () => {
      const kin = [UNIONS.number, UNIONS.moment].find((families) => families.includes(family));
      if (kin && !column.extreme && random.chance(0.2)) {
        return this.literal(
          random.pick(this.columns.filter((other) => kin.includes(other.family) && other.name !== 'wide')),
        );
      }
      // Bare text takes the column's type.
      return random.chance(0.3) ? this.literal(column).replace(/::\w+$/, '') : this.literal(column);
    };
    const not = random.pick(CHOICES.not);
    const forms = [
      () => `${name} ${random.pick(CHOICES.compare)} ${value()}`,
      () => `${name} ${random.pick(CHOICES.compare)} ${value()}`,
      () => `${value()} ${random.pick(CHOICES.compare)} ${name}`,
      () => `${name} ${not} between ${this.literal(column)} and ${this.literal(column)}`,
      () =>
        `${name} ${not} in (${random.several(1, random.pick([3, 40]), () => this.literal(column)).join(', ')}${random.chance(0.1) ? ', null' : ''})`,
      () => `${name} is ${not} null`,
      () => `${name} = ${this.literal(column)} or ${name} = ${this.literal(column)}`,
    ];
    if (family === 'text')
      forms.push(...['like', 'like', 'ilike'].map((like) => () => `${name} ${not} ${like} ${this.pattern()}`));
    if (UNIONS.moment.includes(family)) {
      forms.push(() => `year(${name}) ${random.pick(CHOICES.compare)} year(${this.literal(column)})`);
      forms.push(() => `${name}::date ${random.pick(CHOICES.compare)} ${this.literal(column)}::date`);
    }
    return `(${random.pick(forms)()})`;
  }

  /** Any column, extreme ones too, or else an expression. */
  value(depth) {
    return this.random.chance(0.5) ? this.random.pick(this.columns).name : this.of('any', depth);
  }
}
