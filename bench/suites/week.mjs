// How much of a time-ordered file a new engine reads for one week of its ten years.

import { variant } from '../data/keyed.mjs';
import { DAY_SECONDS, timestamp } from '../data/random.mjs';
import { DAYS, FIRST_SECOND } from '../data/readings.mjs';
import { QUERN } from '../engines/modes.mjs';
import { count, kilobytes, markdown, megabytes, number, percent, section, target } from '../report.mjs';
import { workOn } from '../results.mjs';
import { runSeries, singleRuns } from '../series.mjs';

const WEEKS = 3;
const SHARE_LIMIT = 0.01;

const week = {
  name: 'week',
  sql: 'select * from readings where taken_at >= ? and taken_at < ?',
  draw(rand) {
    const day = rand(DAYS - 7);
    return [day, day + 7].map((days) => timestamp(FIRST_SECOND + days * DAY_SECONDS));
  },
};

export const covers = (name) => name === 'readings';

export async function measure(lab, [readings]) {
  const table = variant(readings, 'ordered', { orderBy: ['taken_at'] });
  for (const mode of lab.chosen([QUERN])) {
    for (const series of singleRuns(table, week, WEEKS)) {
      await lab.results.attempt(series.name, async () => {
        const { stored } = await lab.store(mode, table);
        const figure = await lab.withTable(mode, table, async (session) => {
          const cold = await runSeries(lab, session, mode, table, series);
          // A scan that skips nothing must find the same rows.
          await runSeries(lab, session, mode, table, series, { options: { pruning: false } });
          return cold;
        });
        lab.results.set(workOn(table, series.label), mode, { ...figure, stored });
      });
    }
  }
}

export function report(results, [table]) {
  const lines = singleRuns(table, week, WEEKS).map((series) => {
    const { rows, first, stored, stats } = results.get(workOn(table, series.label), QUERN) ?? {};
    const share = stats?.bytesRead / stored;
    const [[from]] = JSON.parse(series.runs);
    const read = [megabytes(stored), kilobytes(stats?.bytesRead), percent(share)];
    return { share, cells: [from.slice(0, 10), count(rows), ...read, number(first)] };
  });
  const worst = Math.max(...lines.map(({ share }) => share));
  const rows = lines.map(({ cells }) => cells);
  return {
    targets: [target('One week of ten years, share of the file read', 'under 1%', worst, percent, worst < SHARE_LIMIT)],
    details: section(
      `One week of ${count(table.rows)} readings, cold`,
      markdown(['week from', 'rows', 'file, MB', 'read, KB', 'share', 'ms'], rows),
    ),
  };
}
