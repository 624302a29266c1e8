// Seeded randomness for the generated tables and for look-up keys.

/** Returns rand(n), an integer in [0, n). The generator is sfc32 (128-bit state). */
export function makeRand(seed) {
  let a = 0x9e3779b9 | 0;
  let b = 0x243f6a88;
  let c = seed | 0;
  let d = 1;
  const rand = (n) => {
    const t = (((a + b) | 0) + d) | 0;
    d = (d + 1) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + t) | 0;
    return Math.floor(((t >>> 0) / 2 ** 32) * n);
  };
  for (let i = 0; i < 16; i++) rand(1); // mix the seed in
  return rand;
}

export const pick = (rand, list) => list[rand(list.length)];
export const range = (length, make) => Array.from({ length }, (_, i) => make(i));

/** A number in (0, 1). */
export const uniform = (rand) => (rand(2 ** 32) + 0.5) / 2 ** 32;

/** A rank in [0, n), drawn about in proportion to 1 / (rank + 1): Zipf's law. */
export const skewed = (rand, n) => Math.floor((n + 1) ** uniform(rand)) - 1;

/** Returns a function that makes a random string of `length` characters of `alphabet`. */
export function stringMaker(rand, alphabet, length) {
  const codes = Buffer.from(alphabet, 'latin1');
  const buffer = Buffer.alloc(length);
  return () => {
    for (let i = 0; i < length; i++) buffer[i] = codes[rand(codes.length)];
    return buffer.toString('latin1');
  };
}

/** `count` distinct capitalised words of two or three syllables, starting with `given`. */
export function words(seed, count, endings, given = []) {
  const rand = makeRand(seed);
  const onsets = 'b br c ch d dr f g h j k l m n p r s sh st t tr v w z'.split(' ');
  const vowels = 'a a e e i o o u ai ea'.split(' ');
  const found = new Set(given);
  while (found.size < count) {
    const stem = range(1 + rand(2), () => pick(rand, onsets) + pick(rand, vowels)).join('');
    found.add(stem[0].toUpperCase() + stem.slice(1) + pick(rand, endings));
  }
  return [...found];
}

export const DAY_SECONDS = 86_400;

/** `count` consecutive dates as YYYY-MM-DD. */
export const dates = (first, count) =>
  range(count, (i) => new Date(Date.parse(first) + i * DAY_SECONDS * 1000).toISOString().slice(0, 10));

/** Seconds since 1970 as YYYY-MM-DDTHH:MM:SS. */
export const timestamp = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 19);

/** Every second of a day as HH:MM:SS. */
export const clockTimes = () => range(DAY_SECONDS, (s) => new Date(s * 1000).toISOString().slice(11, 19));
