// A Parquet file that stays on a server, read by a new engine that has seen none of it.

import { statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { converted } from '../data/converted.mjs';
import { HYPARQUET, QUERN, QUERN_SINGLE } from '../engines/modes.mjs';
import { LATENCY_MS, overHttp } from '../host.mjs';
import { countsByCity } from '../queries/employee.mjs';
import { count, markdown, median, megabytes, number, percent, section, speedTarget, target } from '../report.mjs';
import { workOn } from '../results.mjs';

const MODES = [QUERN, QUERN_SINGLE, HYPARQUET];
const VISITS = 3;

export const covers = (name) => name === 'employee';

/** With `loads`, the time includes fetching and compiling Quern's readers. hyparquet's own code is always there. */
const casesOf = (table) =>
  [
    countsByCity,
    { name: 'one-key', sql: `select * from employee where id = ${Math.round(table.rows * 0.54321)}` },
  ].flatMap((query) => [
    { ...query, latency: 0, loads: false },
    { ...query, latency: LATENCY_MS, loads: false },
    { ...query, latency: 0, loads: true },
  ]);

const labelOf = ({ name, latency, loads }) => `${name}, ${latency} ms a request${loads ? ', loading the readers' : ''}`;
const workOf = (table, each) => workOn(table, `Parquet over HTTP: ${labelOf(each)}`);

export async function measure(lab, [table]) {
  const { path } = await converted(table, 'parquet');
  symlinkSync(path, join(lab.published, 'employee.parquet'));
  for (const mode of lab.chosen(MODES)) {
    const published = { url: lab.url(mode, '/published/employee.parquet'), size: statSync(path).size };
    for (const each of casesOf(table)) {
      const visit = async ({ page, step }, url) => {
        if (!each.loads) await step('loadReaders');
        const work = () => step('attachAndQuery', table, url, [each.sql]);
        return lab.verified(mode, table, [each.sql], await lab.profiled(mode, page, `${mode.name}-${each.name}`, work));
      };
      await lab.results.attempt(`${labelOf(each)}, ${mode.name}`, async () => {
        const visits = [];
        while (visits.length < (lab.options.profile ? 1 : VISITS))
          visits.push(await overHttp(lab, mode, table, visit, { published, latency: each.latency }));
        const figure = { ...visits[0], ms: median(visits.map(({ ms }) => ms)) };
        lab.results.set(workOf(table, each), mode, figure);
        console.error(`${labelOf(each)}, ${mode.name}: ${number(figure.ms)} ms, ${figure.requests} requests`);
      });
    }
  }
}

export function report(results, [table]) {
  const cases = casesOf(table).map((each) => ({
    each,
    figures: MODES.map((mode) => results.get(workOf(table, each), mode)),
  }));
  const targetsOf = ({ each, figures: [quern, , peer] }) => {
    const share = quern?.bytes / peer?.bytes;
    const bytes = target(`${each.name}: share of hyparquet's bytes`, '100% or less', share, percent, share <= 1);
    return [speedTarget(`Remote Parquet, ${labelOf(each)}`, 5, peer?.ms / quern?.ms), ...(each.loads ? [bytes] : [])];
  };
  const rowOf = ({ each, figures }) => [
    labelOf(each),
    ...figures.map((figure) => number(figure?.ms)),
    ...[figures[0], figures[2]].map((figure) => `${count(figure?.requests)}; ${megabytes(figure?.bytes)}`),
  ];
  const head = ['case', ...MODES.map(({ name }) => `${name}, ms`), 'Quern: requests; MB', 'hyparquet: requests; MB'];
  return {
    targets: cases.flatMap(targetsOf),
    details: section(`Parquet over HTTP, ${count(table.rows)} rows`, markdown(head, cases.map(rowOf))),
  };
}
