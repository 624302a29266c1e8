// A mode is an engine, set up one way, on a page with or without cross-origin isolation.
//
// The page imports engines/ENGINE.mjs and calls its `start({ ...mode, database })`, which resolves to:
//   query(sql)           the whole result, in the engine's own form; this is what is timed
//   columns(result)      [{ name, values }], with dates and timestamps as milliseconds since 1970
//   load(table, file)    makes the table from a CSV File, and commits it
//   footprint(table)     { stored, memory } in bytes
//   file(table)          a Blob for a static host, and attach(table, url) to read one in place
//   threads(), close(), and optionally configure(), for settings that are not part of starting up
//
// For the suites with keys and indexes:
//   createIndex(table, index)     builds and commits it; this is what is timed
//   settleIndex(table, index)     readies it for queries, and gives its size in bytes
//   rows(sql, params, options)    { rows, stats }, the rows being plain objects; find(table, key) and
//                                 findMany(table, keys) give the same
//   preload(table), and append(table, columns, isFirst) for an object of columns
//
// For the suites on composite tables:
//   batch(statements)    their results, from one pass
//   stream(sql)          an async iterable of batches that have `numRows`, and rowOf(batch, index) for one row's values
//
// For the suites on formats:
//   toArrow(result), toObjects(result)   the result as Arrow, and as plain objects
//
// An engine provides only what the suites that it takes part in use.

const mode = (name, engine, settings) => ({ name, engine, isolated: false, persistent: false, ...settings });

export const QUERN = mode('quern', 'quern', { isolated: true, persistent: true });
export const QUERN_SINGLE = mode('quern-single', 'quern', { persistent: true });
export const EH_MEMORY = mode('eh-memory', 'duckdb', { bundle: 'eh' });
export const EH_OPFS = mode('eh-opfs', 'duckdb', { bundle: 'eh', persistent: true });
// The threaded bundle hangs when it writes to OPFS, so it runs in memory only.
export const COI_MEMORY = mode('coi-memory', 'duckdb', { bundle: 'coi', isolated: true });
// Isolation gives its page the same fine clock as Quern's.
export const SQLITE = mode('sqlite', 'sqlite', { isolated: true, persistent: true });

export const HYPARQUET = mode('hyparquet', 'hyparquet', { isolated: true });

export const DUCKDB_MODES = [EH_MEMORY, EH_OPFS, COI_MEMORY];
export const MODES = [QUERN, QUERN_SINGLE, ...DUCKDB_MODES, SQLITE, HYPARQUET];

export const isPeer = ({ engine }) => engine !== 'quern';
