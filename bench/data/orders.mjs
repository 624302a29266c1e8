// The tables of the joins. A row depends on its number alone, so the same rows can be written in another order.

import { scramble } from './ledger.mjs';
import { CITIES } from './uniform.mjs';

const LINES_PER_ORDER = 10;
const REGIONS = 50;

export const orders = {
  rows: 1_000_000,
  rowsBeside: (details) => Math.ceil(details / LINES_PER_ORDER),
  columns: { oid: 'integer', cust: 'integer', region: 'integer' },
  lines: () => (n) => `${n},${scramble(n) % 100_000},${scramble(~n) % REGIONS}`,
};

export const details = {
  rows: orders.rows * LINES_PER_ORDER,
  columns: { oid: 'integer', qty: 'integer', price: 'integer' },
  lines: () => (n) => `${Math.ceil(n / LINES_PER_ORDER)},${1 + (scramble(n) % 20)},${100 + (scramble(~n) % 9900)}`,
};

export const cities = {
  rows: CITIES.length,
  rowsBeside: () => CITIES.length,
  columns: { city: 'text', state: 'text' },
  lines: () => (n) => `${CITIES[n - 1]},state ${scramble(n) % REGIONS}`,
};

export const shuffled = (table) => ({
  ...table,
  lines(rand, rows) {
    const order = Uint32Array.from({ length: rows }, (_, index) => index + 1);
    for (let last = rows - 1; last > 0; last--) {
      const other = rand(last + 1);
      [order[last], order[other]] = [order[other], order[last]];
    }
    const line = table.lines(rand, rows);
    return (n) => line(order[n - 1]);
  },
});
