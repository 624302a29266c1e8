// The same rows to OPFS from CSV, Parquet and JSON Lines.

import { statSync } from 'node:fs';
import { converted } from '../data/converted.mjs';
import { QUERN, QUERN_SINGLE } from '../engines/modes.mjs';
import { markdown, megabytes, number, section, speedTarget } from '../report.mjs';
import { workOn } from '../results.mjs';

const FORMATS = ['csv', 'parquet', 'zstd.parquet', 'jsonl'];
const MODES = [QUERN, QUERN_SINGLE];

export const covers = (name) => name === 'employee' || name === 'sales';

/** JSON has no dates, so columns are compared by how many values they have, and numbers also by their sums. */
function digestSql({ name, columns }) {
  const summed = Object.keys(columns).filter((column) => /int/.test(columns[column]));
  const terms = [...Object.keys(columns).map((column) => `count(${column})`), ...summed.map((own) => `sum(${own})`)];
  return `select count(*), ${terms.join(', ')} from ${name}`;
}

async function measureFormat(lab, mode, table, format) {
  const source = format === 'csv' ? table : await converted(table, format);
  const figure = await lab.store(mode, source, { profiled: true });
  const statements = [digestSql(table)];
  lab.verified(mode, table, statements, await lab.withTable(mode, source, ({ step }) => step('query', statements)));
  lab.results.set(workOn(table, `load ${format}`), mode, { ...figure, size: statSync(source.path).size });
}

async function measureParse(lab, table) {
  const { path } = await converted(table, 'jsonl');
  const figure = await lab.withEngine({ ...QUERN, persistent: false }, 'none', async ({ page, step }) => {
    await page.setInputFiles('input', path);
    return step('parseLines');
  });
  if (figure.rows !== table.rows) throw new Error(`${figure.rows} of ${table.rows} lines were parsed`);
  lab.results.set(workOn(table, 'JSON.parse'), QUERN, figure);
}

export async function measure(lab, tables) {
  for (const table of tables) {
    for (const mode of lab.chosen(MODES)) {
      for (const format of FORMATS) {
        await lab.results.attempt(`${format} of ${table.name}, ${mode.name}`, () =>
          measureFormat(lab, mode, table, format),
        );
      }
    }
    if (!lab.options.profile) await lab.results.attempt(`JSON.parse of ${table.name}`, () => measureParse(lab, table));
  }
}

export function report(results, tables) {
  const of = (table, format, mode = QUERN) => results.get(workOn(table, `load ${format}`), mode);
  const parse = (table) => results.get(workOn(table, 'JSON.parse'), QUERN)?.ms;
  const rowsOf = (table) => [
    ...FORMATS.map((format) => [
      ...[table.name, format, megabytes(of(table, format)?.size)],
      ...MODES.map((mode) => number(of(table, format, mode)?.ms)),
    ]),
    [table.name, '`JSON.parse` by line', '', number(parse(table)), ''],
  ];
  return {
    targets: tables.flatMap((table) => [
      speedTarget(`Parquet import against CSV, ${table.name}`, 1, of(table, 'csv')?.ms / of(table, 'parquet')?.ms),
      speedTarget(`JSON Lines import against JSON.parse, ${table.name}`, 2, parse(table) / of(table, 'jsonl')?.ms),
    ]),
    details: section(
      'Formats to OPFS, committed',
      markdown(['table', 'format', 'file, MB', 'quern, ms', 'quern-single, ms'], tables.flatMap(rowsOf), 2),
    ),
  };
}
