// Random joins and changes of random tables give DuckDB's answers, however the tables are ordered, indexed or zoned.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { askDuckDb, askQuern, difference } from './answers.mjs';
import { loadRandomTable, seeds, startEngines } from './engines.mjs';
import { Random } from './random.mjs';

/** The rows of the two tables, for the seed at each remainder. */
const SIZES = [
  [0, 40],
  [60, 1],
  [300, 200],
  [20_000, 90],
  [50, 30_000],
  [2500, 2500],
  [40_000, 25_000],
];
const DESIGNS = [{}, { key: 'id' }, { key: 'id', layout: 'row' }, { orderBy: 'medium' }, { zoneBy: 'id % 3' }];
const KINDS = ['', '', 'left', 'right', 'full', 'semi', 'anti'];
/** Keys of few values are joined only if there are no more pairs of rows than this. */
const FEW_PAIRS = 3e6;
const SWITCHES = [{ pruning: false }, { threads: false }, { indexes: 'always' }, { indexes: false }];

const { quern, duckdb } = await startEngines();

async function load(random, name, rows) {
  const table = await loadRandomTable({ quern, duckdb }, random, name, rows, DESIGNS);
  await quern.table(name).createIndex(`${name}_code`, { on: 'code', kind: random.pick(['sorted', 'hash']) });
  return table;
}

function randomJoin(random, left, right) {
  const source = ({ name, make }) => (random.chance(0.4) ? `(from ${name} where ${make.predicate()})` : name);
  const anyColumn = () => random.pick(left.columns).name;
  const equal = (name = anyColumn()) => `l.${name} = r.${name}`;
  const narrow = ['l.id = r.id', 'l.id = r.id', 'l.medium = r.id', 'l.id % 5000 = r.id + 1', 'l.id::double = r.id'];
  const wide = [
    equal(),
    equal('code'),
    'l.small is not distinct from r.small',
    'l.small < r.small',
    'l.amount = r.small',
  ];
  const terms = [random.pick(left.rows * right.rows > FEW_PAIRS ? narrow : [...narrow, ...wide, ...wide])];
  if (random.chance(0.4)) terms.push(random.pick([equal(), 'l.small <> r.small', 'r.flag', 'l.small > 0']));
  const kind = random.pick(KINDS);
  const sides = kind === 'semi' || kind === 'anti' ? ['l'] : ['l', 'r'];
  const value = () => `${random.pick(sides)}.${anyColumn()}`;
  let from = `${source(left)} l ${kind} join ${source(right)} r on ${terms.join(' and ')}`;
  if (random.chance(0.25))
    from += ` ${random.pick(KINDS)} join ${right.name} third on third.id = ${sides.at(-1)}.small`;
  if (random.chance(0.4)) from += ` where ${value()} is ${random.pick(['', 'not', 'not'])} null`;
  const ids = sides.map((side) => `sum(${side}.id) ${side}_ids`).join(', ');
  return random.chance(0.5)
    ? `select count(*) n, ${ids}, count(distinct ${value()}) d, max(${value()}) m from ${from}`
    : `select ${random.pick(sides)}.${random.pick(['word', 'flag', 'small'])} k, count(*) n, ${ids} from ${from} group by k`;
}

function randomChange(random, { name, make }, freeId) {
  const where = `where id % ${random.integer(2, 30)} = 0 and ${make.predicate()}`;
  return random.pick([
    `delete from ${name} ${where}`,
    `update ${name} set medium = id % 77, code = word ${where}`,
    `insert into ${name} select * replace (id + ${freeId} as id) from ${name} ${where}`,
  ]);
}

for (const seed of seeds(SIZES.length)) {
  const sizes = SIZES[seed % SIZES.length];
  test(`seed ${seed}: tables of ${sizes.join(' and ')} rows`, async () => {
    const random = new Random(seed);
    const tables = [await load(random, 'a', sizes[0]), await load(random, 'b', sizes[1])];
    const differences = [];
    for (let index = 0; index < Number(process.env.QUERN_QUERIES ?? 70) && differences.length < 5; index++) {
      if (index > 30 && index % 5 === 0) {
        const table = random.pick(tables);
        const [{ most }] = (await quern.sql(`select max(id) most from ${table.name}`)).rows();
        const change = randomChange(random, table, most + 1);
        if (await duckdb.run(change).catch(() => {})) await quern.sql(change);
      }
      const sql = randomJoin(random, ...(random.chance(0.5) ? tables : tables.toReversed()));
      const theirs = await askDuckDb(duckdb, sql);
      for (const options of [{}, SWITCHES[index % SWITCHES.length]]) {
        const found = await askQuern(quern, sql, options).then((ours) => difference(ours, theirs, false), String);
        if (found) differences.push(`${sql}\n  with ${JSON.stringify(options)}: ${found}`);
      }
    }
    assert.ok(differences.length === 0, differences.join('\n\n'));
  });
}
