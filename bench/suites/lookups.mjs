// Finding a few rows by key or index, beside SQLite, in every way that each engine can be asked.

import { keyed } from '../data/keyed.mjs';
import { isPeer, QUERN, SQLITE } from '../engines/modes.mjs';
import { LOOKUPS } from '../queries/lookups.mjs';
import {
  best,
  geometricMean,
  joinReports,
  markdown,
  number,
  section,
  speedTarget,
  times,
  warmAndFirst,
} from '../report.mjs';
import { workOn } from '../results.mjs';
import { runSeries, seriesOf } from '../series.mjs';

const WAYS = ['parameters', 'literals', 'method'];
/** Shown for Quern, but no part of a ratio, as SQLite gets nothing like it. */
const PRELOADED = 'preloaded';

const lookupsOf = (name, { queries }) => (LOOKUPS[name] ?? []).filter((lookup) => queries.includes(lookup.name));
const allSeries = (table, options) => lookupsOf(table.name, options).map((lookup) => seriesOf(table, lookup));
const workOf = (table, series, way) => workOn(table, `${series.label}, ${way}`);

export const covers = (name, options) => lookupsOf(name, options).length > 0;

export async function measure(lab, tables) {
  for (const table of tables.map(keyed)) {
    const all = allSeries(table, lab.options);
    for (const mode of lab.chosen([QUERN, SQLITE])) {
      // Each way has a page of its own, so that none finds its keys cached by another.
      for (const way of isPeer(mode) ? WAYS : [...WAYS, PRELOADED]) {
        const chosen = all.filter(({ method }) => method || way !== 'method');
        if (chosen.length > 0) await measureWay(lab, mode, table, way, chosen);
      }
    }
  }
}

function measureWay(lab, mode, table, way, chosen) {
  const label = `${table.name}, ${mode.name}, ${way}`;
  return lab.results.attempt(label, () =>
    lab.withTable(mode, table, async (session) => {
      if (way === PRELOADED) await session.step('preload', table);
      for (const series of chosen) {
        await lab.results.attempt(`${label}, ${series.name}`, async () => {
          const figure = await runSeries(lab, session, mode, table, series, way === PRELOADED ? {} : { way });
          lab.results.set(workOf(table, series, way), mode, figure);
          console.error(`${label}, ${series.name}: ${warmAndFirst(figure)} ms`);
        });
      }
    }),
  );
}

function lineOf(results, table, series) {
  const of = (mode, way) => results.get(workOf(table, series, way), mode);
  const [quern, sqlite] = [QUERN, SQLITE].map((mode) => WAYS.map((way) => of(mode, way)));
  const ratio = (run) => best(sqlite.map((figure) => figure?.[run])) / best(quern.map((figure) => figure?.[run]));
  const figures = [...quern, of(QUERN, PRELOADED), ...sqlite];
  return {
    cells: [`${table.name}: ${series.name}`, number(figures.find(Boolean)?.rows), ...figures.map(warmAndFirst)],
    warm: ratio('warm'),
    first: ratio('first'),
  };
}

function reportGroup(results, title, tables, options) {
  const lines = tables.flatMap((table) => allSeries(table, options).map((series) => lineOf(results, table, series)));
  const mean = (run) => geometricMean(lines.map((line) => line[run]));
  const columns = [...[...WAYS, PRELOADED].map((way) => `Quern, ${way}`), ...WAYS.map((way) => `SQLite, ${way}`)];
  return {
    targets: [
      speedTarget(`${title}, geometric mean of ${lines.length}`, 2, mean('warm')),
      speedTarget(`${title}, the worst`, 1, Math.min(...lines.map(({ warm }) => warm))),
    ],
    details: section(
      title,
      "Milliseconds: the warm median, then the first run. A ratio is SQLite's best way over Quern's, without preloading.",
      markdown(
        ['look-up', 'mean rows', ...columns, 'ratio', 'first runs'],
        [
          ...lines.map(({ cells, warm, first }) => [...cells, times(warm), times(first)]),
          ['**geometric mean**', '', ...columns.map(() => ''), times(mean('warm')), times(mean('first'))],
        ],
      ),
    ),
  };
}

export function report(results, tables, options) {
  const reports = [
    ['Look-ups in uniform tables', tables.filter(({ name }) => name !== 'accounts')],
    ['Look-ups in a skewed table with text keys', tables.filter(({ name }) => name === 'accounts')],
  ]
    .filter(([, group]) => group.length > 0)
    .map(([title, group]) => reportGroup(results, title, group, options));
  return joinReports(reports);
}
