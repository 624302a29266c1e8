/** Sums of floats depend on the order of addition, which differs between engines and between runs. */
const SUM_TOLERANCE = 1e-9;

/** Says how two answers (see page/answer.mjs) to `sql` differ, or returns undefined. */
export function difference(a, b, sql) {
  const against = (x, y) => `${JSON.stringify(x)} against ${JSON.stringify(y)}`;
  if (String(a.names) !== String(b.names)) return `columns ${against(a.names, b.names)}`;
  if (a.count !== b.count) return `${against(a.count, b.count)} rows`;
  if (a.digest !== b.digest) return `digest ${against(a.digest, b.digest)}`;

  const tolerance = /\b(sum|avg|stddev|corr|median|quantile_cont)\(/i.test(sql) ? SUM_TOLERANCE : 0;
  const isFloat = (value) => typeof value === 'number' && !Number.isInteger(value);
  const same = (x, y) =>
    x === y ||
    (typeof x === typeof y && (isFloat(x) || isFloat(y)) && Math.abs(x - y) <= tolerance * Math.max(Math.abs(y), 1e-3));
  for (const [i, row] of (a.rows ?? []).entries()) {
    const column = row.findIndex((value, j) => !same(value, b.rows[i][j]));
    if (column >= 0) return `row ${i + 1}, column ${a.names[column]}: ${against(row, b.rows[i])}`;
  }
  return undefined;
}
