// Times queries that return their whole result: a first run, then warm ones, each with its answer checked.

import { isPeer } from './engines/modes.mjs';
import { profile } from './profile.mjs';
import { statementsOf } from './queries/index.mjs';
import { median, warmAndFirst } from './report.mjs';
import { workOn } from './results.mjs';

/** A query whose first run takes this long gets at most three warm runs. */
const SLOW_MS = 1000;
const PROFILE_MS = 1500;

export const workOf = (table, query) =>
  workOn(table, [query.label, ...statementsOf(query, 0, table.rows)].filter(Boolean).join('; '));

/**
 * Puts each query's figure in the results. A query may have the page's `step` that runs it, a `label` that sets its
 * figure apart, and other SQL that it `answersAs`.
 */
export async function measureQueries(lab, mode, table, queries) {
  const waiting = [...queries];
  const label = `${table.name}, ${mode.name}`;
  const runWaiting = async (session) => {
    while (waiting.length > 0 && !session.page.isClosed()) {
      const query = waiting.shift();
      await lab.results.attempt(`${label}, ${query.name}`, () => measureQuery(lab, session, mode, table, query));
    }
    return waiting.length > 0;
  };
  // A query that overruns takes its page with it, and the rest get another.
  while (await lab.results.attempt(label, () => lab.withTable(mode, table, runWaiting)));
}

async function measureQuery(lab, { page, step }, mode, table, query) {
  const run = async (index) => {
    const statements = statementsOf(query, index, table.rows);
    const outcome = await step(query.step ?? 'query', statements);
    return lab.verified(mode, table, query.answersAs ? [query.answersAs] : statements, outcome);
  };
  const { ms: first, rows, bytesRead } = await run(0);
  const warmRuns = first > SLOW_MS ? Math.min(3, lab.options.runs) : lab.options.runs;
  const runs = [];
  while (runs.length < warmRuns) runs.push((await run(runs.length + 1)).ms);
  const figure = { query: query.name, rows, bytesRead, first, warm: median(runs), runs };
  lab.results.set(workOf(table, query), mode, figure);
  console.error(`${table.name}, ${mode.name}, ${query.name}: ${warmAndFirst(figure)} ms`);

  if (lab.options.profile && !isPeer(mode)) {
    const repeat = () => step('repeat', statementsOf(query, 0, table.rows), PROFILE_MS);
    const repeats = await profile(page, `${mode.name}-${table.name}-${query.name}`, repeat);
    console.error(`That profile covers ${repeats} runs.\n`);
  }
}
