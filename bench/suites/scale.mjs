// One key in a table, and in one ten times as long.

import { fillLedger, ledgerRow } from '../data/ledger.mjs';
import { QUERN } from '../engines/modes.mjs';
import { summaryOf, summaryTable } from '../page/answer.mjs';
import { best, count, markdown, megabytes, section, target, times, warmAndFirst } from '../report.mjs';
import { workOn } from '../results.mjs';
import { runSeries, seriesOf } from '../series.mjs';

const ROWS = 10_000_000;
const RATIO_LIMIT = 1.5;
const WAYS = ['parameters', 'method'];

const ledgers = ({ rows = ROWS }) =>
  [rows, 10 * rows].map((length) => ({ name: 'ledger', database: `ledger-${length}`, rows: length, key: ['id'] }));
const workOf = (table, way) => workOn(table, `one key, ${way}`);

async function measureTable(lab, mode, table) {
  const summaries = [];
  const draw = (rand) => {
    const row = ledgerRow(rand(table.rows));
    summaries.push(summaryOf([row]));
    return [row.id];
  };
  const series = seriesOf(table, { name: 'one-key', sql: 'select * from ledger where id = ?', method: 'find', draw });
  lab.results.check(table, series.label, { name: 'the generator', engine: mode.engine }, summaryTable(summaries));

  const { stored } = await lab.withEngine(mode, table.database, (session) => fillLedger(session, table));
  for (const way of WAYS) {
    const run = (session) => runSeries(lab, session, mode, table, series, { way });
    const figure = await lab.withEngine(mode, table.database, run);
    lab.results.set(workOf(table, way), mode, { ...figure, stored });
    console.error(`one key in ${count(table.rows)} rows, ${way}: ${warmAndFirst(figure)} ms`);
  }
}

export async function measure(lab) {
  for (const mode of lab.chosen([QUERN])) {
    for (const table of ledgers(lab.options)) {
      await lab.results.attempt(`one key in ${count(table.rows)} rows`, () => measureTable(lab, mode, table));
    }
  }
}

export function report(results, _tables, options) {
  const lines = ledgers(options).map((table) => {
    const figures = WAYS.map((way) => results.get(workOf(table, way), QUERN));
    return {
      ms: best(figures.map((figure) => figure?.warm)),
      cells: [count(table.rows), megabytes(figures[0]?.stored), ...figures.map(warmAndFirst)],
    };
  });
  const ratio = lines[1].ms / lines[0].ms;
  const rows = lines.map(({ cells }) => cells);
  const work = `One key in ${rows[1][0]} rows, over its time in ${rows[0][0]}`;
  return {
    targets: [target(work, `${RATIO_LIMIT}x or less`, ratio, times, ratio <= RATIO_LIMIT)],
    details: section('One key as the table grows', markdown(['rows', 'file, MB', 'SQL, ms', '`find`, ms'], rows, 0)),
  };
}
