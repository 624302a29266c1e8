// Single rows, each awaited and durable, beside SQLite with each of its journals.

import { QUERN, SQLITE } from '../engines/modes.mjs';
import { best, markdown, median, number, section, speedTarget } from '../report.mjs';

const APPENDS = 1000;
const ROUNDS = 3;
const TABLE = { name: 'ledger' };
const CREATE = 'create table ledger (id integer primary key, account integer, cents integer)';
const sqlite = (journal) => ({
  name: `SQLite, ${journal}`,
  mode: SQLITE,
  setUp: [`pragma journal_mode = ${journal}`, 'pragma synchronous = full'],
});
const WAYS = [
  { name: 'Quern, SQL', mode: QUERN },
  { name: 'Quern, `append`', mode: QUERN, way: 'method' },
  sqlite('truncate'),
  sqlite('wal'),
];
const workOf = ({ name }) => `${APPENDS} appends: ${name}`;

async function measureWay(lab, { mode, way, setUp = [] }, database) {
  const ms = await lab.withEngine(mode, database, async ({ page, step }) => {
    for (const sql of [...setUp, CREATE]) await step('run', sql);
    const rounds = [];
    const round = () => step('appendSingly', TABLE, way, rounds.length * APPENDS, APPENDS);
    while (rounds.length < ROUNDS) rounds.push(await lab.profiled(mode, page, 'appends', round));
    return median(rounds);
  });
  const [{ n }] = await lab.withEngine(mode, database, ({ step }) => step('rows', 'select count(*) as n from ledger'));
  if (n !== ROUNDS * APPENDS) throw new Error(`${n} rows are there after a reload`);
  return ms;
}

export async function measure(lab) {
  for (const [index, way] of WAYS.entries()) {
    for (const mode of lab.chosen([way.mode])) {
      await lab.results.attempt(workOf(way), async () => {
        const ms = await measureWay(lab, way, `appends-${index}`);
        lab.results.set(workOf(way), mode, { ms });
        console.error(`${workOf(way)}: ${number(ms)} ms`);
      });
    }
  }
}

export function report(results) {
  const all = WAYS.map((way) => results.get(workOf(way), way.mode)?.ms);
  return {
    targets: [speedTarget('1,000 durable single-row appends', 1, best(all.slice(2)) / best(all.slice(0, 2)))],
    details: section(
      '1,000 single-row appends',
      markdown(
        WAYS.map(({ name }) => `${name}, ms`),
        [all.map(number)],
        0,
      ),
    ),
  };
}
