import { type CellValue, type Database, QuernError, type Result, type Row, type Value } from 'quern';
import { perform } from '../page/activity';
import { byId, labelled, menu } from '../page/dom';
import { counted, formatDuration } from '../page/format';
import { recall, remember } from '../page/memory';
import type { Rows } from '../results/grid';
import type { Shown } from '../results/panel';
import { CellGrid } from './cells';

/** The scripts of examples/ by their titles, which the build puts here. */
declare const SPL_EXAMPLES: Record<string, string>;

const isRecord = (value: Value): value is Row =>
  value !== null && typeof value === 'object' && Object.getPrototypeOf(value) === Object.prototype;

const isResult = (value: Result | Value): value is Result => typeof (value as Result | null)?.rows === 'function';

/** A plain value as rows: records by their fields, and anything else in one column. */
function rowsOf(value: Value): Rows {
  const members = Array.isArray(value) ? value : [value];
  const rows = members.length > 0 && members.every(isRecord) ? members : undefined;
  const names = rows ? [...new Set(rows.flatMap(Object.keys))] : ['value'];
  const cell = (member: Value, name: string) => (rows ? ((member as Row)[name] ?? null) : member);
  const typeOf = (name: string) => {
    const values = members.slice(0, 1000).map((member) => cell(member, name));
    if (!values.every((own) => own === null || typeof own === 'number')) return 'any';
    return values.every((own) => Number.isInteger(own ?? 0)) ? 'integer' : 'double';
  };
  return {
    numRows: members.length,
    columns: names.map((name) => ({ name, type: typeOf(name) })),
    rows: ({ offset = 0, limit = members.length }) =>
      members
        .slice(offset, offset + limit)
        .map((member) => Object.fromEntries(names.map((name) => [name, cell(member, name)]))),
  };
}

export class SplPane {
  readonly #db: Database;
  readonly #show: (shown?: Shown) => void;
  readonly #grid: CellGrid;

  constructor(db: Database, show: (shown?: Shown) => void) {
    this.#db = db;
    this.#show = show;
    const script = recall('spl') ?? Object.values(SPL_EXAMPLES)[0];
    this.#grid = new CellGrid(
      script,
      (text) => remember('spl', text),
      (value) => this.#inspect(value),
    );
    const examples = menu([['', 'choose…'], ...Object.keys(SPL_EXAMPLES)], '', (title) => {
      if (title) this.#grid.setScript(SPL_EXAMPLES[title]);
    });
    byId('spl-examples').replaceChildren(labelled('Example', examples));
    byId('run-spl').onclick = () => this.run();
    byId('clear-spl').onclick = () => {
      examples.value = '';
      this.#grid.setScript('');
    };
  }

  run(): Promise<void> {
    return perform('Running…', async ({ signal }) => {
      const started = performance.now();
      this.#show();
      this.#grid.showValues([]);
      try {
        const value = await this.#db.spl(this.#grid.script, {
          signal,
          onCells: (cells) => this.#grid.showValues(cells),
        });
        this.#show(isResult(value) ? { result: value } : { rows: rowsOf(value) });
        return `${isResult(value) ? counted(value.numRows, 'row') : 'Done'} in ${formatDuration(performance.now() - started)}`;
      } catch (error) {
        if (error instanceof QuernError && error.cell) this.#grid.markError(error.cell);
        throw error;
      }
    });
  }

  #inspect({ cell, kind, length, value }: CellValue): void {
    const rows = rowsOf(value);
    const part =
      length !== null && length > rows.numRows
        ? ` of ${counted(length, 'member')}; here are the first ${rows.numRows}`
        : '';
    perform('', async () => {
      this.#show({ rows });
      return `${cell} is ${kind}${part}`;
    });
  }
}
