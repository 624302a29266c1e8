// What the user can do with an open database.

import type { Database, Description, Progress } from 'quern';
import { type Activity, perform } from './activity';
import { byId, smallButton } from './dom';
import { setSql } from './editor';
import { examplesFor } from './examples';
import { counted, formatDuration } from './format';
import { clearResult, showResult } from './grid';
import { fetchSample, tableName } from './sources';
import { showTables } from './tables';

export class Workspace {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  run(sql: string): Promise<void> {
    const work = async ({ signal }: Activity) => {
      const { numRows, stats } = await this.#show(sql, signal);
      return `${counted(numRows, 'row')} in ${formatDuration(stats.ms)}`;
    };
    return perform('Running…', work, sql);
  }

  importFiles(files: File[]): Promise<void> {
    return perform('Importing…', async (activity) => {
      const outcomes = [];
      for (const file of files) outcomes.push(await this.#import(file, activity));
      return outcomes.join('. ');
    });
  }

  importSample(): Promise<void> {
    return perform('Fetching the sample…', async (activity) =>
      this.#import(await fetchSample(activity.signal), activity, ['NA']),
    );
  }

  /** Lists the tables, and offers examples for the one called `name`, or else the first. */
  async refresh(name?: string): Promise<Description | undefined> {
    const tables = await Promise.all((await this.#db.tables()).map((each) => this.#db.table(each).describe()));
    const current = tables.find((table) => table.name === name) ?? tables[0];
    showTables(tables, current, {
      explore: (table) => this.#explore(table),
      drop: (table) => this.#drop(table.name),
    });
    this.#offerExamples(current);
    return current;
  }

  async #show(sql: string, signal?: AbortSignal) {
    // An old result must not pass for the answer to a query that failed.
    clearResult();
    const result = await this.#db.sql(sql, [], { signal });
    showResult(result);
    return result;
  }

  async #import(file: File, { signal, report }: Activity, nulls?: string[]): Promise<string> {
    const name = tableName(file.name, await this.#db.tables());
    const onProgress = ({ bytes, rows }: Progress) =>
      report(`Importing ${file.name}: ${counted(rows, 'row')}`, bytes / (file.size || 1));
    const started = performance.now();
    const { rows } = await this.#db.import(name, file, { signal, onProgress, nulls });
    const outcome = `Imported ${counted(rows, 'row')} as ${name} in ${formatDuration(performance.now() - started)}`;

    const table = await this.refresh(name);
    if (table) {
      const [{ sql }] = examplesFor(table);
      setSql(sql);
      // The table is in by now, so Cancel has nothing left to undo.
      await this.#show(sql);
    }
    return outcome;
  }

  #offerExamples(table: Description | undefined): void {
    const buttons = (table ? examplesFor(table) : []).map(({ label, sql }) => smallButton(label, () => this.#try(sql)));
    byId('examples').replaceChildren(...buttons);
  }

  #explore(table: Description): void {
    this.#offerExamples(table);
    this.#try(examplesFor(table)[0].sql);
  }

  #try(sql: string): void {
    setSql(sql);
    this.run(sql);
  }

  #drop(name: string): void {
    if (!confirm(`Delete the table ${name} from this browser?`)) return;
    perform('Deleting…', async ({ signal }) => {
      await this.#db.table(name).drop({ signal });
      await this.refresh();
      // The button that had the focus has gone with its table.
      byId('pick').focus();
      return `Deleted ${name}`;
    });
  }
}
