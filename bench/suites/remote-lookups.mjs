// Look-ups in a file that stays on a slow server, each from a new engine that has read none of it.

import { keyed } from '../data/keyed.mjs';
import { makeRand, range } from '../data/random.mjs';
import { QUERN } from '../engines/modes.mjs';
import { LATENCY_MS, overHttp } from '../host.mjs';
import { count, kilobytes, markdown, median, number, section, target } from '../report.mjs';
import { workOn } from '../results.mjs';
import { runSeries, seriesOf } from '../series.mjs';

/** Each case looks for this many employees, and its worst traffic counts. */
const SAMPLES = 3;

const CASES = [
  { name: 'one row by key', where: 'id = ?', of: ({ id }) => [id], limits: { roundTrips: 4, bytes: 400e3 } },
  {
    name: 'one row through an index',
    where: 'name = ? and birthday = ?',
    of: ({ name, birthday }) => [name, birthday],
    limits: { roundTrips: 6, bytes: 1e6 },
  },
  { name: 'two indexed conditions', where: 'city = ? and salary = ?', of: ({ city, salary }) => [city, salary] },
  { name: 'a range of 15 keys', where: 'id between ? and ?', of: ({ id }) => [id, id + 14] },
  { name: 'a substring', where: 'name like ?', of: ({ name }) => [`%${name.slice(1, -1)}%`] },
];

const workOf = (table, { where }) => workOn(table, `over HTTP: ${where}`);

export const covers = (name) => name === 'employee';

/** The series of each case. A scan of the local table gives the answers that the remote file must agree with. */
async function prepare(lab, session, mode, table) {
  const rand = makeRand(3);
  const ids = range(SAMPLES, () => 1 + rand(table.rows));
  const employees = await session.step('rows', `select * from employee where id in (${ids})`);
  const cases = CASES.map(({ name, where, of }) =>
    employees.map((row) => seriesOf(table, { name, sql: `from employee where ${where}`, draw: () => of(row) }, [0, 1])),
  );
  for (const series of cases.flat())
    await runSeries(lab, session, mode, table, series, { options: { indexes: false } });
  return cases;
}

export async function measure(lab, tables) {
  const table = keyed(tables[0]);
  for (const mode of lab.chosen([QUERN])) {
    const cases = await lab.results.attempt('look-ups over HTTP', () =>
      lab.withTable(mode, table, (session) => prepare(lab, session, mode, table)),
    );
    for (const [i, samples] of (cases ?? []).entries()) {
      await lab.results.attempt(`over HTTP, ${CASES[i].name}`, async () => {
        const runs = [];
        for (const series of samples) {
          runs.push(
            await overHttp(lab, mode, table, (session, url) => runSeries(lab, session, mode, table, series, { url })),
          );
        }
        const most = ['rows', 'requests', 'roundTrips', 'bytes'].map((key) => [
          key,
          Math.max(...runs.map((run) => run[key])),
        ]);
        const figure = { ...Object.fromEntries(most), ms: median(runs.map(({ first }) => first)) };
        lab.results.set(workOf(table, CASES[i]), mode, figure);
        console.error(`over HTTP, ${CASES[i].name}: ${figure.roundTrips} round trips, ${kilobytes(figure.bytes)} KB`);
      });
    }
  }
}

export function report(results, [table]) {
  const targets = [];
  const rows = CASES.map((each) => {
    const { name, limits } = each;
    const figure = results.get(workOf(table, each), QUERN) ?? {};
    const limit = (key, unit, format) =>
      target(
        `Cold over HTTP, ${name}, ${unit}`,
        `${format(limits[key])} or less`,
        figure[key],
        format,
        figure[key] <= limits[key],
      );
    if (limits) targets.push(limit('roundTrips', 'round trips', count), limit('bytes', 'KB', kilobytes));
    return [
      name,
      ...[figure.rows, figure.requests, figure.roundTrips].map(count),
      kilobytes(figure.bytes),
      number(figure.ms),
    ];
  });
  return {
    targets,
    details: section(
      `Attach and look up over HTTP, ${LATENCY_MS} ms a request, ${count(table.rows)} rows`,
      `The most of ${SAMPLES} cold runs, and their median time.`,
      markdown(['look-up', 'rows', 'requests', 'round trips', 'read, KB', 'ms'], rows),
    ),
  };
}
