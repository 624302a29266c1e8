// A result in a form that can be compared between engines: its rows, or a digest if there are too many to carry.

const MAX_ROWS = 50_000;

const isOrdered = (sql) => /\border by\b/i.test(sql);

export function answerOf(columns, sql) {
  const names = columns.map(({ name }) => name);
  const count = columns[0].values.length;
  const ordered = isOrdered(sql);
  if (count > MAX_ROWS) return { names, count, digest: digest(columns, count, ordered) };
  const rows = Array.from({ length: count }, (_, row) => columns.map(({ values }) => plain(values[row])));
  return { names, count, rows: ordered ? rows : rows.sort(compareRows) };
}

/** Plain rows as their number, their columns' names and a digest. SQLite has 0 and 1 for booleans. */
export function summaryOf(rows, sql = '') {
  const names = Object.keys(rows[0] ?? {});
  const columns = names.map((name) => ({
    values: rows.map((row) => (typeof row[name] === 'boolean' ? Number(row[name]) : row[name])),
  }));
  return [rows.length, String(names), digest(columns, rows.length, isOrdered(sql))];
}

/** The answer to a series of runs, with a row for the summary of each. */
export const summaryTable = (rows) => ({ names: ['rows', 'columns', 'digest'], count: rows.length, rows });

/** One spelling for each value, which survives JSON. */
function plain(value) {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (typeof value === 'number' && !Number.isFinite(value)) return String(value);
  return value;
}

function compareRows(a, b) {
  const column = a.findIndex((value, i) => value !== b[i]);
  if (column < 0) return 0;
  return b[column] !== null && (a[column] === null || a[column] < b[column]) ? -1 : 1;
}

function mix(hash, word) {
  const product = Math.imul(hash ^ word, 0x9e3779b1);
  return product ^ (product >>> 15);
}

const float = new Float64Array(1);
const halves = new Int32Array(float.buffer);

function mixValue(hash, value) {
  if (typeof value === 'number') {
    float[0] = value + 0; // -0 becomes 0
    return mix(mix(hash, halves[0]), halves[1]);
  }
  const text = JSON.stringify(value);
  let mixed = mix(hash, text.length);
  for (let i = 0; i < text.length; i++) mixed = mix(mixed, text.charCodeAt(i));
  return mixed;
}

/** A sum of the rows' hashes, so that order counts only where each hash starts from its row's position. */
function digest(columns, count, ordered) {
  const hashes = new Int32Array(count);
  if (ordered) for (let row = 0; row < count; row++) hashes[row] = mix(1, row);
  for (const { values } of columns) {
    for (let row = 0; row < count; row++) hashes[row] = mixValue(hashes[row], plain(values[row]));
  }
  return hashes.reduce((sum, hash) => (sum + (mix(hash, 1) >>> 0)) % 2 ** 52, 0).toString(16);
}
