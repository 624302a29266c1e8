// DuckDB-WASM in the page. See modes.mjs for what an engine provides.

import { AsyncDuckDB, DuckDBAccessMode, DuckDBDataProtocol, VoidLogger } from '/duckdb/api.mjs';

const asset = (name) => new URL(`/duckdb/${name}`, location.href).href;

export async function start({ bundle, persistent, database }) {
  const threaded = bundle === 'coi';
  const db = new AsyncDuckDB(new VoidLogger(), new Worker(asset(`duckdb-browser-${bundle}.worker.js`)));
  await db.instantiate(asset(`duckdb-${bundle}.wasm`), threaded ? asset('duckdb-browser-coi.pthread.worker.js') : null);
  await db.open({
    ...(persistent && { path: `opfs://${database}.duckdb`, accessMode: DuckDBAccessMode.READ_WRITE }),
    ...(threaded && { maximumThreads: navigator.hardwareConcurrency }),
    // By default DuckDB downloads the whole of a remote file.
    filesystem: { forceFullHTTPReads: false, allowFullHTTPReads: false, reliableHeadRequests: true },
  });
  const connection = await db.connect();
  const query = (sql) => connection.query(sql);
  const file = async () =>
    (await (await navigator.storage.getDirectory()).getFileHandle(`${database}.duckdb`)).getFile();

  return {
    // No query here needs an extension. Should one ask, it must not leave this server.
    configure: () =>
      query(`set autoinstall_known_extensions = false; set autoload_known_extensions = false;
             set custom_extension_repository = '${asset('extensions')}'`),
    threads: async () => Number((await query(`select current_setting('threads')`)).getChildAt(0).get(0)),
    async load({ name, columns, nullText = '' }, csv) {
      // The threaded bundle cannot read a File.
      if (threaded) await db.registerFileBuffer(csv.name, new Uint8Array(await csv.arrayBuffer()));
      else await db.registerFileHandle(csv.name, csv, DuckDBDataProtocol.BROWSER_FILEREADER, true);
      const schema = Object.entries(columns).map(([column, type]) => `'${column}': '${type}'`);
      await query(`create table ${name} as from read_csv('${csv.name}', auto_detect = false, header = true,
                   delim = ',', quote = '"', escape = '"', nullstr = '${nullText}', columns = {${schema}})`);
      // Without a checkpoint the rows are gone after a reload.
      if (persistent) await query('checkpoint');
      await db.dropFile(csv.name);
    },
    footprint: async () => (persistent ? { stored: (await file()).size } : {}),
    // It has one kind of index, which serves for both sorted and hash.
    createIndex: (table, { name, on }) => query(`create index ${name} on ${table.name} (${on})`),
    query,
    stream: (sql) => connection.send(sql, true),
    rowOf: (batch, row) => batch.get(row).toArray(),
    columns: (table) => table.schema.fields.map(({ name }, i) => ({ name, values: valuesOf(table.getChildAt(i)) })),
    toArrow: (table) => table,
    // This spares the proxy that `toArray` makes for each row.
    toObjects(table) {
      const names = table.schema.fields.map(({ name }) => name);
      const columns = names.map((_, i) => valuesOf(table.getChildAt(i)));
      const blank = Object.fromEntries(names.map((name) => [name, null]));
      return Array.from({ length: table.numRows }, (_, row) => {
        const object = { ...blank };
        for (let i = 0; i < names.length; i++) object[names[i]] = columns[i][row];
        return object;
      });
    },
    file,
    async attach(_table, url) {
      await db.registerFileURL('remote.duckdb', url, DuckDBDataProtocol.HTTP, false);
      await query(`attach 'remote.duckdb' as remote (read_only); use remote`);
    },
    async close() {
      await connection.close();
      await db.flushFiles();
      await db.terminate();
    },
  };
}

/** Arrow's `toArray` is quick, but gives the stored form of nulls, dates and timestamps. */
function valuesOf(vector) {
  if (vector.type.scale !== undefined)
    return [...vector].map((digits) => digits && Number(`${digits}e-${vector.type.scale}`));
  return vector.nullCount === 0 && /^(Int|Float)\d/.test(String(vector.type)) ? vector.toArray() : [...vector];
}
