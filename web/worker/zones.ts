// A time zone's offsets, which the host gives only one instant at a time.

const DAY_MS = 86_400_000;
/** Outside these years a zone keeps the offset that it has at the nearer end. */
const [FIRST, LAST] = [Date.UTC(1840, 0), Date.UTC(2200, 0)];
/** No zone has changed its offset and changed it back within so short a time. */
const STEP_MS = 6 * DAY_MS;

const known = new Map<string, Float64Array>();

function survey(timeZone: string): Float64Array {
  const format = new Intl.DateTimeFormat('en-US', { timeZone, hour: 'numeric', timeZoneName: 'longOffset' });
  const offsetAt = (instant: number) => {
    const [, sign, hours = 0, minutes = 0, seconds = 0] =
      /GMT(.)(\d+):(\d+)(?::(\d+))?/.exec(format.format(instant)) ?? [];
    return (sign === '+' ? 1000 : -1000) * (3600 * Number(hours) + 60 * Number(minutes) + Number(seconds));
  };
  const changes = [FIRST, offsetAt(FIRST)];
  for (let low = FIRST; low < LAST; ) {
    let high = low + STEP_MS;
    if (offsetAt(high) !== changes.at(-1)) {
      while (high - low > 1000) {
        const middle = low + 1000 * Math.floor((high - low) / 2000);
        if (offsetAt(middle) === changes.at(-1)) low = middle;
        else high = middle;
      }
      changes.push(high, offsetAt(high));
    }
    low = high;
  }
  return Float64Array.from(changes);
}

/** Each instant at which the offset changes, and then the offset from there on, in milliseconds. */
export function zoneOffsets(timeZone = 'UTC'): Float64Array {
  const offsets = known.get(timeZone) ?? (timeZone === 'UTC' ? new Float64Array() : survey(timeZone));
  known.set(timeZone, offsets);
  return offsets;
}

/** The same, for a name that may be no zone's. */
export function findZone(timeZone: string): Float64Array | undefined {
  try {
    return zoneOffsets(timeZone);
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}
