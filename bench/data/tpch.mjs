// TPC-H's tables and queries, from PyPI: `tpchgen-cli` makes the rows, and DuckDB's extension has the queries' texts.

import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const PACKAGES = ['tpchgen-cli==4.0.0', 'duckdb==1.5.5', 'duckdb-extension-tpch==1.5.5'];
const PRINT_QUERIES = `
import duckdb, glob, json, sys
duckdb.load_extension(glob.glob(sys.argv[1] + '/**/tpch.duckdb_extension', recursive=True)[0])
print(json.dumps([text for text, in duckdb.sql('select query from tpch_queries() order by query_nr').fetchall()]))`;

const TYPES = { k: 'bigint', i: 'integer', d: 'decimal(15,2)', t: 'text', day: 'date' };

/** Each table's prefix, its key, and its columns. */
const SCHEMA = {
  lineitem: [
    'l',
    ['orderkey', 'linenumber'],
    'orderkey:k partkey:k suppkey:k linenumber:k quantity:d extendedprice:d discount:d tax:d returnflag linestatus ' +
      'shipdate:day commitdate:day receiptdate:day shipinstruct shipmode comment',
  ],
  orders: [
    'o',
    ['orderkey'],
    'orderkey:k custkey:k orderstatus totalprice:d orderdate:day orderpriority clerk shippriority:i comment',
  ],
  customer: ['c', ['custkey'], 'custkey:k name address nationkey:i phone acctbal:d mktsegment comment'],
  part: ['p', ['partkey'], 'partkey:k name mfgr brand type size:i container retailprice:d comment'],
  partsupp: ['ps', ['partkey', 'suppkey'], 'partkey:k suppkey:k availqty:k supplycost:d comment'],
  supplier: ['s', ['suppkey'], 'suppkey:k name address nationkey:i phone acctbal:d comment'],
  nation: ['n', ['nationkey'], 'nationkey:i name regionkey:i comment'],
  region: ['r', ['regionkey'], 'regionkey:i name comment'],
};

function tools(cache) {
  const folder = join(cache, 'tpch-tools');
  if (!existsSync(folder))
    execFileSync('python3', ['-m', 'pip', 'install', '--quiet', '--target', folder, ...PACKAGES]);
  return folder;
}

export function tpchQueries(cache) {
  const path = join(cache, 'tpch-queries.json');
  if (!existsSync(path)) {
    const env = { ...process.env, PYTHONPATH: tools(cache) };
    writeFileSync(path, execFileSync('python3', ['-c', PRINT_QUERIES, env.PYTHONPATH], { env }));
  }
  return JSON.parse(readFileSync(path, 'utf8')).map((sql, index) => ({ name: `Q${index + 1}`, sql }));
}

/** `lineitem`, with the others as its companions. Only Quern takes the keys, since they do not speed DuckDB's queries. */
export function tpchTables(cache, scale, hasKeys) {
  const folder = join(cache, `tpch-${scale}`);
  if (!existsSync(folder)) {
    console.error(`writing ${folder}`);
    rmSync(`${folder}.part`, { recursive: true, force: true });
    execFileSync(join(tools(cache), 'bin/tpchgen-cli'), ['csv', '-s', `${scale}`, `--output-dir=${folder}.part`]);
    renameSync(`${folder}.part`, folder);
  }
  const [first, ...companions] = Object.entries(SCHEMA).map(([name, [prefix, key, list]]) => {
    const pairs = list.split(' ').map((column) => column.split(':'));
    const columns = Object.fromEntries(pairs.map(([column, type = 't']) => [`${prefix}_${column}`, TYPES[type]]));
    const [database, path] = [`tpch-${scale}${hasKeys ? '-keyed' : ''}`, join(folder, `${name}.csv`)];
    return {
      name,
      database,
      path,
      columns,
      types: columns,
      key: hasKeys ? key.map((own) => `${prefix}_${own}`) : undefined,
    };
  });
  return { ...first, rows: 6e6 * scale, companions };
}
