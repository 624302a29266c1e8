// Random orders, keys and indexes for a random table.

const PHRASE_WORDS = [
  'the',
  'THEME',
  'other',
  'aaaa',
  '100%',
  'a_b',
  'Straße',
  'STRASSE',
  'ẞẞß',
  'İstanbul',
  'ıslak',
  '\u212Aelvin',
  'ΣΟΦΟΣ',
  'σοφός',
  'Привет',
  'ПРИВЕТСТВИЕ',
  '東京都',
  '京都府',
  'مرحبا',
  'नमस्ते',
  '😀😁😂',
  '𐐀𐐨𐐀',
];

/** Text in several scripts. Some values are empty, and some differ only after thousands of characters. */
export function phraseColumn(random, rows) {
  const phrase = () => random.several(1, 3, () => random.pick(PHRASE_WORDS)).join(random.pick([' ', '']));
  const cell = () => {
    if (random.chance(0.03)) return random.pick([null, '']);
    const lead = random.chance(Math.min(0.1, 20 / rows)) ? 'long'.repeat(random.pick([70, 70, 20_000])) : '';
    return lead + phrase() + (random.chance(0.7) ? random.integer(0, rows) : '');
  };
  return { name: 'phrase', type: 'text', family: 'text', cells: Array.from({ length: rows }, cell) };
}

function distinctNames(random, columns, least, most) {
  return [...new Set(random.several(least, most, () => random.pick(columns).name))];
}

/** The options of an import. `order` is `key`, `orderBy` or `none`. */
export function randomArrangement(random, columns, order) {
  const layout = random.pick(['column', 'row']);
  if (order === 'none') return { layout };
  if (order === 'orderBy') return { layout, orderBy: distinctNames(random, columns, 1, 3) };
  const varied = columns.filter(({ cells }) => new Set(cells).size > cells.length / 2);
  const last = random.chance(0.5) || varied.length === 0 ? 'id' : random.pick(varied).name;
  const full = columns.filter(({ cells }) => cells.filter((cell) => cell === null).length <= cells.length / 3);
  return { layout, key: [...new Set([...distinctNames(random, full, 0, 2), last])] };
}

/** One index of each kind and some more, as the options of `createIndex`. */
export function randomIndexes(random, columns, makeCondition) {
  const kinds = ['sorted', 'hash', 'text', ...random.several(1, 3, () => random.pick(['sorted', 'sorted', 'hash']))];
  const texts = columns.filter(({ family }) => family === 'text');
  return kinds.map((kind) => {
    const on =
      kind === 'text'
        ? [...new Set([...distinctNames(random, texts, 0, 1), 'phrase'])]
        : distinctNames(random, columns, 1, random.pick([1, 1, 3]));
    const others =
      kind === 'text' || random.chance(0.5) ? [] : ['id', ...distinctNames(random, columns.slice(1), 0, 2)];
    const include = others.filter((name) => !on.includes(name));
    return { kind, on, include, where: random.chance(0.25) ? makeCondition() : undefined };
  });
}
