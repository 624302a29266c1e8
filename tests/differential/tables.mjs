// Random tables. A cell is the text that both engines read its value from, or null.

const WORDS = [
  '',
  ' ',
  'a',
  'A',
  'ab',
  'abc',
  'aBc',
  'ba',
  'a%',
  'a_b',
  "it's",
  'x,"y"',
  'two\nlines',
  ' pad ',
  '12',
  '-7',
  '1.5',
  'é',
  'École',
  'straße',
  'ΣΟΦΟΣ',
  'İstanbul',
  'Привет',
  '東京',
  '😀',
  'a😀b',
  '2020-02-29',
];
const EXTREME_INTEGERS = [
  '9223372036854775807',
  '-9223372036854775808',
  '9007199254740993',
  '-9007199254740993',
  '4294967296',
  '2147483647',
  '-2147483649',
  '0',
  '-1',
  '1',
];
const EXTREME_DOUBLES = [
  'nan',
  'inf',
  '-inf',
  '-0.0',
  '0.0',
  '1.7976931348623157e308',
  '5e-324',
  '-1e-300',
  '0.1',
  '2.5',
];

const digits = (random, count) => random.several(count, count, () => random.integer(0, 9)).join('');
const sign = (random) => (random.chance(0.3) ? '-' : '');
const fixed = (count, scale) => (count / 10 ** scale).toFixed(scale);
const moment = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 19).replace('T', ' ');
const micros = (random) => (random.chance(0.5) ? '' : `.${digits(random, random.pick([1, 3, 6]))}`);

/**
 * `family` is what queries may do with a column. An `extreme` one overflows in arithmetic, or sums differently in another
 * order. `cell` maps a number from 0 to `count`, which is drawn in one of the SHAPES, to a value.
 */
const COLUMNS = [
  { name: 'small', type: 'bigint', family: 'integer', counts: [1, 3, 12, 200], cell: (n) => `${n - 2}` },
  { name: 'medium', type: 'bigint', family: 'integer', counts: [300, 70_000], cell: (n) => `${n * 3 - 100}` },
  { name: 'large', type: 'bigint', family: 'integer', counts: [5000, 1e6], cell: (n) => `${n + 1000}` },
  {
    name: 'huge',
    type: 'bigint',
    family: 'integer',
    extreme: true,
    counts: [10, 1e5],
    cell: (n, random) => EXTREME_INTEGERS[n % 50] ?? `${sign(random)}1${digits(random, random.integer(0, 18))}`,
  },
  { name: 'price', type: 'double', family: 'double', counts: [20, 1e6], cell: (n) => fixed(n * 7 - 50, 2) },
  {
    name: 'ratio',
    type: 'double',
    family: 'double',
    counts: [8, 5000],
    cell: (n, random) => EXTREME_DOUBLES.slice(0, 5)[n - 3] ?? `${random.fraction() * 200 - 100}`,
  },
  {
    name: 'wild',
    type: 'double',
    family: 'double',
    extreme: true,
    counts: [10, 1e4],
    cell: (n, random) =>
      EXTREME_DOUBLES[n % 40] ?? sign(random) + (random.fraction() * 10 ** random.integer(-30, 30)).toExponential(),
  },
  { name: 'amount', type: 'decimal(9,2)', family: 'decimal', counts: [30, 1e6], cell: (n) => fixed(n * 5 - 75, 2) },
  { name: 'rate', type: 'decimal(6,4)', family: 'decimal', counts: [4, 20_000], cell: (n) => fixed(n * 25, 4) },
  {
    name: 'wide',
    type: 'decimal(32,8)',
    family: 'decimal',
    extreme: true,
    counts: [6, 1e4],
    cell: (n, random) =>
      n % 3 ? fixed(n * 25, 2) : `${sign(random)}1${digits(random, random.integer(0, 22))}.${digits(random, 8)}`,
  },
  {
    name: 'word',
    type: 'text',
    family: 'text',
    counts: [2, 8, WORDS.length],
    cell: (n) => WORDS[(n * 5) % WORDS.length],
  },
  { name: 'code', type: 'text', family: 'text', counts: [400, 1e6], cell: (n) => `k${`${n}`.padStart(6, '0')}` },
  {
    name: 'note',
    type: 'text',
    family: 'text',
    counts: [3000],
    cell: (n, random) => random.several(1, n % 997 === 5 ? 3000 : 5, () => random.pick(WORDS)).join(n % 2 ? ' ' : '-'),
  },
  { name: 'flag', type: 'boolean', family: 'boolean', counts: [1, 2], cell: (n) => `${n === 0}` },
  {
    name: 'born',
    type: 'date',
    family: 'date',
    counts: [40, 800, 40_000],
    cell: (n, _, count) => moment((18_300 + n - count + 20) * 86_400).slice(0, 10),
  },
  {
    name: 'seen',
    type: 'timestamp',
    family: 'timestamp',
    counts: [50, 1e6],
    cell: (n, random, count) => moment(1.6e9 - (count - n) * 1801) + (count > 50 ? micros(random) : ''),
  },
  {
    name: 'clock',
    type: 'time',
    family: 'time',
    counts: [86_400],
    cell: (n, random) => moment(n).slice(11) + micros(random),
  },
];

/** How values are spread over the rows, which decides the encoding and what can be skipped. */
const SHAPES = [
  (random) => () => random.fraction(),
  (random) => () => random.fraction() ** 6,
  (random) => () => (random.chance(0.9) ? 0.5 : random.fraction()),
  () => (position) => position,
  (random) => (position) => (position * 3 + random.fraction() / 100) % 1,
  (random) => {
    let run = 0;
    return () => (run = random.chance(0.02) ? random.fraction() : run);
  },
];

const NULLS = [
  () => false,
  () => false,
  (random) => random.chance(0.01),
  (random) => random.chance(0.3),
  (_, position) => position > 0.2 && position < 0.6,
];

/** Columns with their cells. The first, `id`, numbers the rows. */
export function randomTable(random, rows) {
  const id = {
    name: 'id',
    type: 'bigint',
    family: 'integer',
    cells: Array.from({ length: rows }, (_, row) => `${row}`),
  };
  const columns = COLUMNS.map(({ counts, cell, ...column }) => {
    const [count, draw] = [random.pick(counts), random.pick(SHAPES)(random)];
    const isNull = random.chance(0.03) ? () => true : random.pick(NULLS);
    const at = (position) =>
      isNull(random, position) ? null : cell(Math.floor(draw(position) * count), random, count);
    return { ...column, cells: Array.from({ length: rows }, (_, row) => at(row / rows)) };
  });
  return [id, ...columns];
}

/** Every value is quoted, so that only an empty cell is null. */
export function toCsv(columns, rows) {
  const lines = [columns.map((column) => column.name).join(',')];
  for (const row of rows) {
    lines.push(
      columns.map(({ cells }) => (cells[row] === null ? '' : `"${cells[row].replaceAll('"', '""')}"`)).join(','),
    );
  }
  return `${lines.join('\n')}\n`;
}
