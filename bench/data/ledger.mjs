// A narrow table that is too long for a CSV file. The page makes its columns, and any row can be made again alone.

/** Keys rise by uneven steps of about this much, so a key does not give away its row's position. */
const STEP = 16;

export function scramble(n) {
  const mixed = Math.imul(n ^ (n >>> 15), 0x9e3779b1);
  return Math.imul(mixed ^ (mixed >>> 13), 0x85ebca6b) >>> 8;
}

const CELLS = {
  id: (n) => n * STEP + (scramble(n) % STEP),
  account: (n) => scramble(~n) % 50_000,
  cents: (n) => scramble(n) >>> 4,
};

const mapCells = (make) => Object.fromEntries(Object.entries(CELLS).map(([name, cell]) => [name, make(cell)]));

export const ledgerRow = (n) => mapCells((cell) => cell(n));

export const ledgerColumns = (first, count) =>
  mapCells((cell) => new Float64Array(count).map((_, i) => cell(first + i)));

const APPEND_ROWS = 5_000_000;

/** Has a page make the table, and gives its footprint. */
export async function fillLedger({ step }, table) {
  for (let first = 0; first < table.rows; first += APPEND_ROWS) {
    await step('fillLedger', table, first, Math.min(APPEND_ROWS, table.rows - first));
  }
  return step('footprint', table);
}
