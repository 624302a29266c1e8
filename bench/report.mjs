// Statistics and Markdown for the suites' reports. A figure that was not measured is undefined or NaN, and prints as -.

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export const geometricMean = (values) => Math.exp(values.reduce((sum, x) => sum + Math.log(x), 0) / values.length);

/** The least of those that were measured. */
export const best = (values) => values.filter(Number.isFinite).toSorted((a, b) => a - b)[0];

const digits = (value) => (value >= 10 ? 0 : value >= 1 ? 1 : value >= 0.1 || value === 0 ? 2 : 3);
const shown = (value, format) => (Number.isFinite(value) ? format(value) : '-');
const fixed = (value, places) =>
  value.toLocaleString('en-US', { minimumFractionDigits: places, maximumFractionDigits: places });

export const count = (value) => shown(value, () => fixed(value, 0));
export const number = (value) => shown(value, () => fixed(value, digits(value)));
export const times = (ratio) => shown(ratio, () => `${fixed(ratio, ratio >= 100 ? 0 : ratio >= 2 ? 1 : 2)}x`);
export const megabytes = (bytes) => shown(bytes, () => fixed(bytes / 1e6, bytes >= 1e7 ? 1 : 2));
export const kilobytes = (bytes) => count(bytes / 1e3);
export const percent = (share) => shown(share, () => `${fixed(100 * share, digits(100 * share))}%`);
export const warmAndFirst = (figure) => (figure ? `${number(figure.warm)} (${number(figure.first)})` : '-');

/** A Markdown table. The first `left` columns are text, and the rest are figures. */
export function markdown(head, rows, left = 1) {
  const rule = head.map((_, i) => (i < left ? '---' : '--:'));
  return [head, rule, ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

export const section = (title, ...parts) => [`### ${title}`, ...parts].join('\n\n');

export const joinReports = (reports) => ({
  targets: reports.flatMap(({ targets }) => targets),
  details: reports.map(({ details }) => details).join('\n\n'),
});

/** A row of the targets table. `met` is ignored unless `value` was measured. */
export function target(work, goal, value, format, met) {
  return [work, goal, format(value), Number.isFinite(value) ? (met ? 'met' : '**missed**') : '-'];
}

export const speedTarget = (work, goal, ratio) => target(work, `${goal}x`, ratio, times, ratio >= goal);
