// Each engine's answer in one form: the kinds of the columns, and rows of nulls, doubles and text.

/** Sums of doubles depend on the order of the rows, and logarithms on the maths library. */
const TOLERANCE = 1e-9;

function kindOf(type) {
  const name = type.toLowerCase();
  if (/int|^decimal/.test(name)) return 'exact';
  return name === 'varchar' ? 'text' : name;
}

function plain(value, kind) {
  if (value === null) return null;
  if (kind === 'double') return value + 0;
  const text = String(value);
  if (kind === 'exact') return text.replace(/(\.\d*?)0*$/, '$1').replace(/\.$/, '');
  if (kind !== 'timestamp' && kind !== 'date') return text;
  // Quern spells far years as JavaScript does, and DuckDB with "(BC)".
  const [, year, rest] = text.match(/^([+-]?\d+)(.*)$/);
  return (rest.includes('(BC)') ? 1 - year : Number(year)) + rest.replace(' (BC)', '').replace('T', ' ');
}

function answer(types, rows) {
  const kinds = types.map(kindOf);
  return { kinds, rows: rows.map((row) => row.map((value, column) => plain(value, kinds[column]))) };
}

export async function askQuern(db, sql, options) {
  return answerOf(await db.sql(sql, [], options));
}

export function answerOf(result) {
  const rows = result.rows({ decimals: 'string' }).map((row) => result.columns.map(({ name }) => row[name]));
  return answer(
    result.columns.map(({ type }) => type),
    rows,
  );
}

export async function askDuckDb(connection, sql) {
  const result = await connection.runAndReadAll(sql);
  return answer(result.columnTypes().map(String), result.getRows());
}

function compareRows(a, b) {
  const rank = (value) => (value === null ? 2 : Number(Number.isNaN(value)));
  for (const [column, value] of a.entries()) {
    const order = rank(value) - rank(b[column]) || (value < b[column] ? -1 : Number(value > b[column]));
    if (order) return order;
  }
  return 0;
}

function same(a, b) {
  if (Object.is(a, b)) return true;
  if (!Number.isFinite(a) || !Number.isFinite(b)) return false;
  return Math.abs(a - b) <= TOLERANCE * Math.max(1, Math.abs(a));
}

/** The first way in which the answers differ, if there is one. */
export function difference(ours, theirs, ordered, other = 'DuckDB') {
  // DuckDB gives a column of constant nulls no type.
  if (theirs.kinds.some((kind, column) => kind !== ours.kinds[column] && kind !== '"null"')) {
    return `the columns are ${ours.kinds}, and in ${other} ${theirs.kinds}`;
  }
  if (ours.rows.length !== theirs.rows.length) return `${ours.rows.length} rows, and in ${other} ${theirs.rows.length}`;
  const [left, right] = [ours.rows, theirs.rows].map((rows) => (ordered ? rows : rows.toSorted(compareRows)));
  const row = left.findIndex((values, row) => values.some((value, column) => !same(value, right[row][column])));
  const show = (values) =>
    values.map((value) => (typeof value === 'string' ? JSON.stringify(value.slice(0, 80)) : `${value}`)).join(', ');
  return row < 0 ? undefined : `row ${row} is [${show(left[row])}], and in ${other} [${show(right[row])}]`;
}
