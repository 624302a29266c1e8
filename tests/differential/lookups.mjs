// Random conditions and queries that are aimed at a table's order and its indexes.

const quote = (text) => `'${text.replaceAll("'", "''")}'`;

export const literal = ({ type }, cell) => (cell === null ? 'null' : `${quote(cell)}::${type}`);

/** A cell as a caller would pass it. */
export function toJavaScript({ family }, cell) {
  if (cell === null) return null;
  if (family === 'integer') return Number.isSafeInteger(Number(cell)) ? Number(cell) : BigInt(cell);
  if (family === 'double') return Number(cell.replace('inf', 'Infinity'));
  return family === 'boolean' ? cell === 'true' : cell;
}

export class Lookups {
  #random;
  #columns;
  /** Rows whose values are worth asking for more often than others. */
  edges = [];

  constructor(random, columns) {
    this.#random = random;
    this.#columns = columns;
  }

  column(name) {
    return this.#columns.find((column) => column.name === name);
  }

  row() {
    const random = this.#random;
    if (this.edges.length > 0 && random.chance(0.4)) return random.pick(this.edges);
    return random.integer(0, this.#columns[0].cells.length - 1);
  }

  /** The value of `row`, which by default is any. */
  #value(name, row = this.row()) {
    return literal(this.column(name), this.column(name).cells[row] ?? null);
  }

  #equality(name, row) {
    const random = this.#random;
    if (this.column(name).cells[row] === null && random.chance(0.8)) return `${name} is null`;
    if (random.chance(0.7)) return `${name} = ${this.#value(name, row)}`;
    const others = random.several(1, random.pick([3, 3, 80]), () => this.#value(name));
    return `${name} in (${[this.#value(name, row), ...others].join(', ')})`;
  }

  #pattern(name, row, isPrefix) {
    const random = this.#random;
    const letters = [
      ...(this.column(name).cells[row] ?? 'abc').slice(...(isPrefix ? [0, 400] : [-400])).toWellFormed(),
    ];
    const start = isPrefix ? 0 : random.integer(0, Math.max(0, letters.length - 3));
    const piece = letters.slice(start, start + random.pick([1, 2, 3, 3, 4, 6, 12, 300]));
    if (random.chance(0.2)) piece[random.integer(0, piece.length)] = random.pick(['_', '%']);
    const text = piece.join('');
    if (isPrefix && random.chance(0.8)) return `${name} like ${quote(`${text}%`)}`;
    const [operator, cased] = random.pick([
      ['like', text],
      ['ilike', text.toUpperCase()],
      ['ilike', text.toLowerCase()],
    ]);
    return `${name} ${operator} ${quote(`${isPrefix ? '' : '%'}${cased}%`)}`;
  }

  #range(name, row) {
    const random = this.#random;
    const comparison = () => `${name} ${random.pick(['<', '<=', '>', '>='])} ${this.#value(name, row)}`;
    return random.pick([
      comparison,
      () => `not (${comparison()})`,
      () => `${name} between ${this.#value(name, row)} and ${this.#value(name)}`,
      () => `${name} > ${this.#value(name)} and ${name} <= ${this.#value(name, row)}`,
      () => `(${name} < ${this.#value(name)} or ${name} >= ${this.#value(name, row)})`,
      () => random.pick([`${name} is not null`, `${name} <> ${this.#value(name, row)}`]),
      () => (this.column(name).family === 'text' ? this.#pattern(name, row, true) : comparison()),
    ])();
  }

  /** A condition on any one column. */
  simple(row = this.row()) {
    const { name } = this.#random.pick(this.#columns);
    return this.#random.chance(0.4) ? this.#equality(name, row) : this.#range(name, row);
  }

  /** A condition that `target`, an index or the table's order, could serve. Its values come mostly from `row`. */
  #aimed({ kind, on, where }, row) {
    const random = this.#random;
    const terms = where && random.chance(0.8) ? [`(${where})`] : [];
    if (kind === 'text') {
      const name = random.pick(on);
      terms.push(random.chance(0.1) ? this.#equality(name, row) : this.#pattern(name, row, random.chance(0.1)));
    } else {
      const fixed = kind === 'hash' ? on.length : random.integer(0, on.length);
      terms.push(...on.slice(0, fixed).map((name) => this.#equality(name, row)));
      if (fixed === 0 || (fixed < on.length && random.chance(0.5))) terms.push(this.#range(on[fixed], row));
    }
    return terms.join(' and ');
  }

  #condition(target, targets) {
    const row = this.row();
    const own = this.#aimed(target, row);
    const other = (anchor) => this.#aimed(this.#random.pick(targets), anchor);
    return this.#random.pick([
      () => own,
      () => own,
      () => own,
      () => `${own} and ${this.simple(row)}`,
      () => `${own} and ${other(row)}`,
      () => `${own} or ${other(this.row())}`,
      () => `${own} and (${other(row)} or ${other(this.row())})`,
    ])();
  }

  /**
   * If `ordered`, the rows have one right order. Only the first `compared` columns, if that is given, have one right
   * value; the rest depend on how ties are broken.
   */
  query(targets) {
    const random = this.#random;
    const target = random.pick(targets);
    const condition = this.#condition(target, targets);
    const where = random.chance(0.4) ? '' : `where ${random.chance(0.2) && target.where ? target.where : condition}`;
    const held = [...target.on, ...(target.include ?? [])];
    const leading = target.on.slice(random.pick([0, 0, 0, target.on.length - 1])).slice(0, random.integer(1, 3));
    const direction = () => random.pick(['', '', ' desc', ' desc', ' nulls first', ' desc nulls first']);
    const common = random.chance(0.8) ? direction() : undefined;
    const keys = leading.map((name) => name + (common ?? direction())).join(', ');
    const cut = `limit ${random.pick([1, 7, 100, 1500])} offset ${random.pick([0, 0, 0, 1, 50, 8191])}`;
    const list = random.pick(['*', 'id', [...new Set(held)].join(', ')]);
    const ordered = (sql, more) => ({ sql, ordered: true, ...more });
    return random.pick([
      () => ordered(`select count(*) as n, sum(id) as ids from t where ${condition}`),
      () => ordered(`select count(*) as n, min(${held[0]}) as a, max(${held.at(-1)}) as b from t where ${condition}`),
      () => ({ sql: `select id from t where ${condition}`, ordered: false, isStable: true }),
      () => ordered(`select id, ${held.at(-1)} as v from t where ${condition} ${cut}`, { compared: 0 }),
      () => ordered(`select ${list} from t ${where} order by ${keys}, id ${cut}`),
      () => ordered(`select ${leading}, id as v from t ${where} order by ${keys} ${cut}`, { compared: leading.length }),
      () =>
        ordered(`select ${leading}, id as v from t where ${condition} order by ${keys}`, { compared: leading.length }),
      () =>
        ordered(`select ${leading}, count(*) as n, sum(id) as s from t ${where} group by all order by ${keys} ${cut}`),
      () => ordered(`select count(*) as n from (select distinct ${leading} from t ${where})`),
    ])();
  }
}
