// Writes columnar composite tables of file version 3, with more blocks than the files that esProc wrote for the tests.

const PAGE = 4096;
const PAYLOAD = PAGE - 5;

const unsigned = (width, number) => [...Buffer.from(number.toString(16).padStart(2 * width, '0'), 'hex')];

function value(cell) {
  if (cell === null) return [0];
  if (typeof cell === 'string') return [0xc0 + Buffer.byteLength(cell), ...Buffer.from(cell)];
  if (Number.isInteger(cell)) return [0x11, ...unsigned(4, cell >>> 0)];
  return [0x17, ...Buffer.from(Float64Array.of(cell).buffer).reverse()];
}

const NO_CHAIN = [...unsigned(5, 1), ...unsigned(13, 0)];

/** `columns` maps names to arrays. The first is the dimension, in whose order the rows must be. */
export function compositeTable(columns, blockRows) {
  const pages = [];
  let nextPage = 1;
  /** Gives the chain's link, and the position of each of its parts. */
  function chain(parts) {
    const bytes = Buffer.concat(parts.map((part) => Buffer.from(part)));
    const [first, count] = [nextPage, Math.ceil(bytes.length / PAYLOAD)];
    for (let page = 0; page < count; page++) {
      const payload = Buffer.alloc(PAYLOAD);
      bytes.copy(payload, 0, page * PAYLOAD);
      pages.push(payload, Buffer.from(unsigned(5, ++nextPage * PAGE)));
    }
    let at = 0;
    const positions = parts.map(({ length }) => {
      at += length;
      return (first + Math.floor((at - length) / PAYLOAD)) * PAGE + ((at - length) % PAYLOAD);
    });
    const used = bytes.length - (count - 1) * PAYLOAD;
    const link = [unsigned(5, first * PAGE), unsigned(5, (nextPage - 1) * PAGE), unsigned(4, used), unsigned(4, count)];
    return { link: link.flat(), positions };
  }
  const [names, rows] = [Object.keys(columns), Object.values(columns)[0].length];
  const blocksOf = (cells) =>
    Array.from({ length: Math.ceil(rows / blockRows) }, (_, block) =>
      cells.slice(block * blockRows, (block + 1) * blockRows),
    );
  const descriptors = names.flatMap((name, place) => {
    const [blocks, isSorted] = [blocksOf(columns[name]), Number(place === 0)];
    const frames = chain(
      blocks.map((cells) => cells.flatMap(value)).map((bytes) => [...unsigned(4, bytes.length), ...bytes]),
    );
    const bounds = (cells) => (isSorted ? [cells[0], cells.at(-1), cells[0]].flatMap(value) : []);
    const index = chain(blocks.map((cells, block) => [...unsigned(5, frames.positions[block]), ...bounds(cells)]));
    return [...value(name), isSorted, 0x80, ...frames.link, ...index.link, isSorted];
  });
  const counts = blocksOf(columns[names[0]]).map((cells) => unsigned(4, cells.length));
  const table = [
    [1, ...unsigned(31, 0), ...value(''), ...value(-1), ...unsigned(4, counts.length), ...unsigned(5, rows)],
    [...chain(counts).link, 0, ...NO_CHAIN, ...NO_CHAIN, ...value(names.length), ...descriptors],
    // No last key; unique, in order and the base table; no indexes, aggregates, segments or attached tables.
    [0x80, 1, 1, 1, ...value(-1), ...value(-1), 0, 0x80, 0x80],
  ];
  const fixed = [...Buffer.from('rqdwgtc'), ...unsigned(4, PAGE), ...unsigned(18, 1), 3, 1, ...unsigned(40, 0)];
  const header = Buffer.alloc(PAGE);
  header.set([...fixed, 0, 0, 0, 0x80, ...table.flat()]);
  return Buffer.concat([header, ...pages]);
}
