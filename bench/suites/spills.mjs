// Work that is larger than the memory limit. Each piece has a new page, so the size of its wasm memory is its own peak.

import { fillLedger } from '../data/ledger.mjs';
import { QUERN } from '../engines/modes.mjs';
import { markdown, megabytes, number, section, target } from '../report.mjs';
import { workOn } from '../results.mjs';

const MEMORY_FACTOR = 1.5;
const COPIES = 4;
const LEDGER_ROWS = 10;

const wide = (name, sql, setUp) => ({ table: 'sales', limit: 96e6, name: `${name} of \`sales\``, sql, setUp });

/** Each `sql` is streamed after its `setUp`, which is part of the work. */
const WORK = [
  {
    table: 'employee',
    limit: 256e6,
    name: 'Sort of `employee` four times over',
    sql: `from (${Array(COPIES).fill('from employee').join(' union all ')}) order by salary, id`,
    check: ({ count, rows }, table) =>
      count === COPIES * table.rows &&
      rows.every((row, i) => i === 0 || (row[5] - rows[i - 1][5] || row[0] - rows[i - 1][0]) > 0),
  },
  {
    table: 'employee',
    limit: 256e6,
    name: 'Grouping of ten times as many distinct keys',
    ledger: true,
    sql: 'select count(*), max(n) from (select id, count(*) n, sum(cents) from ledger group by id)',
    check: ({ rows }, table) => String(rows) === `${LEDGER_ROWS * table.rows},1`,
  },
  wide('Sort', 'from sales order by all'),
  wide('Grouping', 'select count(*), sum(n * n) from (select *, count(*) n from sales group by all)'),
  wide('DISTINCT', 'select count(*) from (select distinct * from sales)'),
  wide(
    'Join',
    'select count(*), sum(length(a.review) + length(b.review)), max(a.product || b.customer) from sales a join sales b using (id)',
  ),
  wide(
    'Ordered copy',
    'select customer from copy',
    "create or replace table copy with (order_by = 'customer') as from sales",
  ),
  wide('Index', "select count(*) from copy where review >= 'z'", 'create index by_note on copy (review)'),
];

export const covers = (name) => WORK.some(({ table }) => table === name);

const workFor = (tables) =>
  tables.flatMap((table) => WORK.filter((work) => work.table === table.name).map((work) => [table, work]));

async function measureWork(lab, mode, table, { sql, setUp, limit, ledger, check }) {
  const database = ledger ? 'ledger-unordered' : table.database;
  const filled = { name: 'ledger', rows: LEDGER_ROWS * table.rows };
  await (ledger ? lab.withEngine(mode, database, (session) => fillLedger(session, filled)) : lab.store(mode, table));
  const run = (memoryLimit, setUp) =>
    lab.withEngine({ ...mode, memoryLimit }, database, async ({ step }) => {
      const before = setUp ? await step('run', setUp) : 0;
      const { ms, answer } = await step('stream', sql);
      return { ms: before + ms, answer, memory: (await step('footprint', ledger ? filled : table)).memory };
    });
  const { answer, ...figure } = await run(limit, setUp);
  if (check && !check(answer, table)) throw new Error('the answer is wrong');
  if (!check) {
    const roomy = await run(undefined, setUp?.replace(/^create index (\w+).*/, 'drop index $1'));
    for (const each of [roomy.answer, answer]) lab.results.check(table, sql, mode, each);
  }
  return figure;
}

export async function measure(lab, tables) {
  for (const mode of lab.chosen([QUERN])) {
    for (const [table, work] of workFor(tables)) {
      await lab.results.attempt(work.name, async () => {
        const figure = await measureWork(lab, mode, table, work);
        lab.results.set(workOn(table, work.name), mode, figure);
        console.error(`${work.name}: ${number(figure.ms)} ms, ${megabytes(figure.memory)} MB`);
      });
    }
  }
}

export function report(results, tables) {
  const lines = workFor(tables).map(([table, work]) => ({ ...work, ...results.get(workOn(table, work.name), QUERN) }));
  const rows = lines.map(({ name, limit, ms, memory }) => [name, megabytes(limit), number(ms), megabytes(memory)]);
  const bound = ({ name, limit, memory }) =>
    target(
      `${name}, wasm memory in MB`,
      `under ${(MEMORY_FACTOR * limit) / 1e6}`,
      memory,
      megabytes,
      memory < MEMORY_FACTOR * limit,
    );
  return {
    targets: lines.filter(({ check }) => check).map(bound),
    details: section('Larger than memory', markdown(['work', 'limit, MB', 'ms', 'wasm memory, MB'], rows)),
  };
}
