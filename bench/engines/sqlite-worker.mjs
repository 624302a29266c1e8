// SQLite-WASM on the opfs-sahpool VFS. Values are bound and read through the raw C exports, which is several times
// quicker than through the object API.

import initialise from '/sqlite/index.mjs';

const [INTEGER, FLOAT, NULL] = [1, 2, 5];
const [ROW, DONE] = [100, 101];
const [STATIC, TRANSIENT] = [0, -1];
/** As much as Quern's cache may take by default. */
const CACHE_KIB = 512 * 1024;
const SCRATCH_BYTES = 1 << 24;
const AFFINITIES = { integer: 'integer', bigint: 'integer', boolean: 'integer', double: 'real' };
const [NEWLINE, COMMA, QUOTE, CAPITAL_T] = [...'\n,"T'].map((character) => character.charCodeAt(0));

const encoder = new TextEncoder();
const decoder = new TextDecoder();
const prepared = new Map();
let db;
let wasm;
let c;
let scratch;
let bytesBeforeIndex;

function prepare(sql) {
  const statement = db.prepare(sql);
  const names = statement.columnCount > 0 ? statement.getColumnNames() : [];
  return { statement, pointer: statement.pointer, width: names.length, names: JSON.stringify(names) };
}

function cached(sql) {
  if (!prepared.has(sql)) prepared.set(sql, prepare(sql));
  return prepared.get(sql);
}

function bind(pointer, position, value) {
  if (typeof value === 'string') {
    const { written } = encoder.encodeInto(value, wasm.heap8u().subarray(scratch, scratch + SCRATCH_BYTES));
    c.sqlite3_bind_text(pointer, position, scratch, written, TRANSIENT);
  } else if (Number.isInteger(value)) c.sqlite3_bind_int64(pointer, position, BigInt(value));
  else c.sqlite3_bind_double(pointer, position, value);
}

function cell(pointer, column) {
  const type = c.sqlite3_column_type(pointer, column);
  if (type === NULL) return null;
  // No table here has an integer past 2^53.
  if (type === INTEGER || type === FLOAT) return c.sqlite3_column_double(pointer, column);
  const start = c.sqlite3_column_text(pointer, column) >>> 0;
  return decoder.decode(wasm.heap8u().subarray(start, start + c.sqlite3_column_bytes(pointer, column)));
}

/** Runs a bound statement to its end, and adds its cells to `values`. */
function run({ pointer, width }, values) {
  let status = c.sqlite3_step(pointer);
  for (; status === ROW; status = c.sqlite3_step(pointer)) {
    for (let column = 0; column < width; column++) values.push(cell(pointer, column));
  }
  c.sqlite3_reset(pointer);
  if (status !== DONE) throw new Error(wasm.cstrToJs(c.sqlite3_errmsg(db.pointer)));
  return values;
}

/** Inserts the lines among the first `length` bytes of the scratch area. Column affinity turns text into numbers. */
function insertLines(insert, types, length) {
  let heap = wasm.heap8u();
  let column = 0;
  for (let start = scratch, at = scratch; at < scratch + length; at++) {
    const byte = heap[at];
    if (byte === QUOTE) throw new Error("SQLite's loader reads no quoted fields");
    if (byte !== COMMA && byte !== NEWLINE) continue;
    const type = types[column++];
    if (at === start) c.sqlite3_bind_null(insert.pointer, column);
    else if (type === 'boolean') c.sqlite3_bind_int(insert.pointer, column, heap[start] === CAPITAL_T);
    else {
      // Timestamps are kept as the ISO text that Quern returns.
      if (type === 'timestamp') heap[start + 10] = CAPITAL_T;
      c.sqlite3_bind_text(insert.pointer, column, start, at - start, STATIC);
    }
    start = at + 1;
    if (byte === NEWLINE) {
      run(insert);
      column = 0;
      // Memory may have grown.
      if (heap.length === 0) heap = wasm.heap8u();
    }
  }
}

const calls = {
  async open(database) {
    const sqlite = await initialise();
    const pool = await sqlite.installOpfsSAHPoolVfs({ directory: `sqlite-${database}` });
    db = new pool.OpfsSAHPoolDb('/main.db');
    db.exec(`pragma locking_mode = exclusive; pragma temp_store = memory; pragma cache_size = -${CACHE_KIB}`);
    wasm = sqlite.wasm;
    c = wasm.exports;
    scratch = wasm.alloc(SCRATCH_BYTES);
  },

  async load({ name, columns, key }, file) {
    const definitions = Object.entries(columns).map(([column, type]) => `${column} ${AFFINITIES[type] ?? 'text'}`);
    // Either way the rows are stored in the key's own tree: an integer key becomes the rowid.
    const clustering = columns[key[0]] === 'text' ? 'without rowid' : '';
    db.exec(`begin; create table ${name} (${definitions}, primary key (${key})) ${clustering}`);
    const insert = cached(`insert into ${name} values (${definitions.map(() => '?')})`);
    for (let offset = `${Object.keys(columns)}\n`.length; offset < file.size; ) {
      const block = new Uint8Array(await file.slice(offset, offset + SCRATCH_BYTES).arrayBuffer());
      const length = block.lastIndexOf(NEWLINE) + 1;
      if (length === 0) throw new Error(`${file.name} ends within a line`);
      wasm.heap8u().set(block, scratch);
      insertLines(insert, Object.values(columns), length);
      offset += length;
    }
    db.exec('commit');
  },

  usedBytes: () =>
    db.selectValue(`select (page_count - freelist_count) * page_size
                    from pragma_page_count, pragma_freelist_count, pragma_page_size`),

  createIndex({ name: table, columns, key, rowNumber = key[0] }, { name, kind, on }) {
    bytesBeforeIndex = calls.usedBytes();
    if (kind !== 'text') return void db.exec(`create index ${name} on ${table} (${on})`);
    // Naming the other columns stores nothing, and lets a search return whole rows without a join.
    const listed = Object.keys(columns).map((column) => (on.includes(column) ? column : `${column} unindexed`));
    db.exec(`begin;
      create virtual table ${name} using fts5(${listed}, content = ${table}, content_rowid = ${rowNumber},
                                              tokenize = trigram, detail = none, columnsize = 0);
      insert into ${name} (rowid, ${on}) select ${rowNumber}, ${on} from ${table} order by ${rowNumber};
      commit`);
  },

  settleIndex({ name, kind }) {
    db.exec(kind === 'text' ? `insert into ${name} (${name}) values ('optimize')` : `analyze ${name}`);
    return calls.usedBytes() - bytesBeforeIndex;
  },

  select(sql, params) {
    const query = params ? cached(sql) : prepare(sql);
    for (let i = 0; i < params?.length; i++) bind(query.pointer, i + 1, params[i]);
    const values = run(query, []);
    if (!params) query.statement.finalize();
    return [query.names, values];
  },

  /** One prepared statement, stepped for each key in order. */
  findMany(table, column, keys) {
    const query = cached(`select * from ${table} where ${column} = ?`);
    const values = [];
    let last;
    for (const key of typeof keys[0] === 'number' ? Float64Array.from(keys).sort() : keys.sort()) {
      if (key === last) continue;
      bind(query.pointer, 1, key);
      run(query, values);
      last = key;
    }
    return [query.names, values];
  },

  close: () => void db.close(),
};

self.onmessage = async ({ data: [name, ...args] }) => {
  try {
    self.postMessage(await calls[name](...args));
  } catch (error) {
    self.postMessage(new Error(error.message));
  }
};
