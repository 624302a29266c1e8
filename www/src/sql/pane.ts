import type { Database, Description } from 'quern';
import { isFree, perform } from '../page/activity';
import { byId, smallButton } from '../page/dom';
import { counted, formatDuration } from '../page/format';
import type { Shown } from '../results/panel';
import { lastQuery, SqlEditor } from './editor';
import { examplesFor } from './examples';
import { addToHistory, showHistory } from './history';

export class SqlPane {
  readonly editor = new SqlEditor();
  readonly #db: Database;
  readonly #show: (shown?: Shown) => void;

  constructor(db: Database, show: (shown?: Shown) => void) {
    this.#db = db;
    this.#show = show;
    byId('run-sql').onclick = () => this.run();
    byId('open-history').onclick = () => showHistory((sql) => this.editor.setText(sql));
  }

  run(): Promise<void> {
    return perform('Running…', ({ signal }) => this.#runText(signal));
  }

  offerExamples(table?: Description): void {
    const buttons = (table ? examplesFor(table) : []).map(({ label, sql }) =>
      smallButton(label, () => {
        if (!isFree()) return;
        this.editor.setText(sql);
        this.run();
      }),
    );
    byId('sql-examples').replaceChildren(...buttons);
  }

  /** Offers examples for a table and runs the first, as part of other work. */
  explore(table: Description, signal?: AbortSignal): Promise<string> {
    this.offerExamples(table);
    this.editor.setText(examplesFor(table)[0].sql);
    return this.#runText(signal);
  }

  #runText(signal?: AbortSignal): Promise<string> {
    this.#show();
    return this.editor.run(async (sql) => {
      addToHistory(sql);
      const result = await this.#db.sql(sql, [], { signal });
      this.#show({ result, sql: lastQuery(sql) });
      return `${counted(result.numRows, 'row')} in ${formatDuration(result.stats.ms)}`;
    });
  }
}
