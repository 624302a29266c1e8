import type { Result } from 'quern';

export const clamp = (value: number, low: number, high: number): number => Math.max(low, Math.min(high, value));

/** From rows of `bin` and `n`: the counts by bin, and last that of the nulls. The end bins take in what lies beyond. */
export function countsOf(result: Result, bins: number): number[] {
  const counts = new Array<number>(bins + 1).fill(0);
  for (const { bin, n } of result.rows<{ bin: number | null; n: number }>()) {
    counts[bin === null ? bins : clamp(bin, 0, bins - 1)] += n;
  }
  return counts;
}
