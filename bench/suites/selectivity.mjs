// Conditions on indexed columns that match ever more rows, as planned and with indexes switched off.

import { keyed } from '../data/keyed.mjs';
import { pick, range } from '../data/random.mjs';
import { CITIES } from '../data/uniform.mjs';
import { QUERN } from '../engines/modes.mjs';
import { capitals } from '../queries/lookups.mjs';
import { count, markdown, section, target, times, warmAndFirst } from '../report.mjs';
import { workOn } from '../results.mjs';
import { runSeries, seriesOf } from '../series.mjs';

/** Two timings of the same work can be this far apart. */
const NOISE = 1.3;
const RUNS = [4, 9];
const SETTINGS = { scan: { indexes: false }, planned: {} };

/** Each reads other columns of the rows it matches, and returns one row, so that no time goes on the result. */
const SUMMARIES = {
  employee: 'sum(weight) as weight, max(birthday) as youngest',
  voicebill: 'sum(Length) as seconds, max(City) as city',
  accounts: 'count(balance) as paying, max(last_seen) as seen',
};

const condition = (name, where, draw) => ({ name, where, draw });
const salaries = (width) =>
  condition(`${count(width)} of 20,000 salaries`, 'salary between ? and ?', (rand) => {
    const least = 10_000 + rand(20_001 - width);
    return [least, least + width - 1];
  });
const cities = (length) =>
  condition(`${length} of 1,000 cities`, `city in (${range(length, () => '?')})`, (rand) =>
    range(length, () => pick(rand, CITIES)),
  );
const letters = (length) =>
  condition(`${length} letters of a company`, 'Company like ?', (rand) => [`%${capitals(rand, length)}%`]);
const teams = (largest) => condition(`teams up to number ${count(largest)}`, 'team <= ?', () => [largest]);

const CONDITIONS = {
  employee: [...[1, 20, 200, 2000, 10_000].map(salaries), ...[1, 10, 100].map(cities)],
  voicebill: [...[5, 3, 2].map(letters), condition('a part of every company', 'Company like ?', () => ['%Co. Ltd%'])],
  accounts: [...[50, 60, 1000].map(teams), condition('a common end of a name', 'name like ?', () => ['%son%'])],
};

const allSeries = (table) =>
  CONDITIONS[table.name].map(({ name, where, draw }) => {
    const sql = `select count(*) as n, ${SUMMARIES[table.name]} from ${table.name} where ${where}`;
    return seriesOf(table, { name, sql, draw }, RUNS);
  });
const workOf = (table, series, setting) => workOn(table, `${series.label}, ${setting}`);

export const covers = (name) => name in CONDITIONS;

export async function measure(lab, tables) {
  for (const mode of lab.chosen([QUERN])) {
    for (const table of tables.map(keyed)) {
      for (const [setting, options] of Object.entries(SETTINGS)) {
        await lab.results.attempt(`selectivity, ${table.name}, ${setting}`, () =>
          lab.withTable(mode, table, async (session) => {
            for (const series of allSeries(table)) {
              const figure = await runSeries(lab, session, mode, table, series, { options });
              lab.results.set(workOf(table, series, setting), mode, figure);
              console.error(`${table.name}, ${setting}, ${series.name}: ${warmAndFirst(figure)} ms`);
            }
          }),
        );
      }
    }
  }
}

export function report(results, tables) {
  const lines = tables.flatMap((table) =>
    allSeries(table).map((series) => {
      const figures = Object.keys(SETTINGS).map((setting) => results.get(workOf(table, series, setting), QUERN));
      const [scan, planned] = figures;
      const ratio = planned?.warm / scan?.warm;
      const scanned = count(planned?.stats.rowsScanned);
      return { ratio, cells: [`${table.name}: ${series.name}`, ...figures.map(warmAndFirst), scanned, times(ratio)] };
    }),
  );
  const worst = Math.max(...lines.map(({ ratio }) => ratio));
  const head = ['condition', 'indexes off, ms', 'as planned, ms', 'rows scanned as planned', 'planned over off'];
  const rows = lines.map(({ cells }) => cells);
  return {
    targets: [
      target('Time with indexes over time without, the worst', `${NOISE}x or less`, worst, times, worst <= NOISE),
    ],
    details: section('Index or scan', markdown(head, rows)),
  };
}
