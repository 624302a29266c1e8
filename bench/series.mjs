// A series is one statement, run many times with fresh parameters. Every engine and way of asking gets the same ones.

import { createHash } from 'node:crypto';
import { makeRand, range } from './data/random.mjs';
import { median } from './report.mjs';

const USUAL_RUNS = [300, 201];

const hash = (text) => createHash('sha256').update(text).digest();

/** Draws the parameters of a look-up (see queries/lookups.mjs). `label` tells it from any other SQL or parameters. */
export function seriesOf(table, lookup, [warmUp, timed] = lookup.runs ?? USUAL_RUNS) {
  const rand = makeRand(hash(`${table.name} ${lookup.name}`).readInt32LE());
  const drawn = range(warmUp + timed, () => lookup.draw(rand, table.rows));
  // JSON text crosses to the page far faster than arrays do.
  const runs = JSON.stringify(drawn);
  return { ...lookup, warmUp, runs, label: `${lookup.name} ${hash(lookup.sql + runs).toString('hex', 0, 6)}` };
}

/** `count` series of a single run each, for measuring cold. */
export const singleRuns = (table, lookup, count) =>
  range(count, (i) => seriesOf(table, { ...lookup, name: `${lookup.name}-cold-${i + 1}` }, [0, 1]));

/**
 * Runs a series and checks its answers. Resolves to `{ first, warm, rows, stats }`: the first run's time, the
 * median of those after the warm-up, the mean number of rows, and the engine's statistics of the last run.
 *
 * `way` is 'parameters', 'literals' or 'method'. With `url` the table is attached first, as part of the first run.
 */
export async function runSeries(lab, { page, step }, mode, table, series, { way = 'parameters', options, url } = {}) {
  const request = { table, way, options, url, sql: series[mode.engine] ?? series.sql, method: series.method };
  const work = () => step('series', request, series.runs);
  const label = `${table.database}-${series.name}-${way}`;
  const { times, stats, answer } = await (series.warmUp > 0 ? lab.profiled(mode, page, label, work) : work());
  lab.results.check(table, series.label, mode, answer);
  const rows = answer.rows.reduce((sum, [count]) => sum + count, 0) / answer.count;
  return { first: times[0], warm: median(times.slice(series.warmUp)), rows, stats };
}
