// The row layout against the column layout: importing, looking up and scanning.

import { keyed, variant } from '../data/keyed.mjs';
import { QUERN } from '../engines/modes.mjs';
import { overHttp } from '../host.mjs';
import { countsByCity, levelAndCity } from '../queries/employee.mjs';
import { byKeys } from '../queries/lookups.mjs';
import { count, joinReports, markdown, number, section, times } from '../report.mjs';
import { workOn } from '../results.mjs';
import { runSeries, seriesOf, singleRuns } from '../series.mjs';

const KEY_COUNTS = [1, 100, 10_000];
const SCAN_RUNS = [1, 5];
const SCANS = {
  employee: [countsByCity, levelAndCity],
  kv: [
    { name: 'even-keys', sql: 'select count(*) as n from kv where id % 2 = 0' },
    { name: 'substring', sql: `select * from kv where data like '%quern%'` },
  ],
};

const LAYOUTS = {
  column: keyed,
  row: (table) => variant(table, 'rows', { key: keyed(table).key, layout: 'row' }),
};

const workOf = (table, layout) => workOn(table, `${layout} layout`);

export const covers = (name) => name in SCANS;

/** Resolves to the figures, each under the name of its line in the report. */
async function measureLayout(lab, mode, table) {
  const { ms, stored } = await lab.store(mode, table);
  const lines = { 'import, ms': ms, 'file, MB': stored / 1e6 };
  const lookups = KEY_COUNTS.map((keys) => byKeys(table.name, keys));
  const find = (session, series, url) => runSeries(lab, session, mode, table, series, { way: 'method', url });

  await lab.withTable(mode, table, async (session) => {
    for (const lookup of lookups)
      lines[`${lookup.name}, warm, ms`] = (await find(session, seriesOf(table, lookup))).warm;
    for (const scan of SCANS[table.name]) {
      const series = seriesOf(table, { ...scan, draw: () => [] }, SCAN_RUNS);
      lines[`scan: ${scan.name}, warm, ms`] = (await runSeries(lab, session, mode, table, series)).warm;
    }
  });
  for (const lookup of lookups) {
    const [series] = singleRuns(table, lookup, 1);
    const local = await lab.withTable(mode, table, (session) => find(session, series));
    const remote = await overHttp(lab, mode, table, (session, url) => find(session, series, url));
    lines[`${lookup.name}, cold from OPFS, ms`] = local.first;
    lines[`${lookup.name}, cold over HTTP, ms`] = remote.first;
    lines[`${lookup.name}, cold over HTTP, requests`] = remote.requests;
    lines[`${lookup.name}, cold over HTTP, KB`] = remote.bytes / 1e3;
  }
  return lines;
}

export async function measure(lab, tables) {
  for (const mode of lab.chosen([QUERN])) {
    for (const table of tables) {
      for (const [layout, arrange] of Object.entries(LAYOUTS)) {
        await lab.results.attempt(`${table.name}, ${layout} layout`, async () => {
          lab.results.set(workOf(table, layout), mode, { lines: await measureLayout(lab, mode, arrange(table)) });
        });
      }
    }
  }
}

function reportTable(results, table) {
  const [columns, records] = Object.keys(LAYOUTS).map((layout) => results.get(workOf(table, layout), QUERN)?.lines);
  const rows = Object.keys(columns ?? records ?? {}).map((line) => {
    const figures = [columns?.[line], records?.[line]];
    return [line, ...figures.map(line.endsWith('requests') ? count : number), times(figures[1] / figures[0])];
  });
  const title = `The layouts of ${table.name}, ${count(table.rows)} rows`;
  return { targets: [], details: section(title, markdown(['work', 'column', 'row', 'row over column'], rows)) };
}

export const report = (results, tables) => joinReports(tables.map((table) => reportTable(results, table)));
