// The panel below the editors: a result as rows, as a chart and as a plan, and its export.

import type { Database, ExportOptions, Result } from 'quern';
import { perform } from '../page/activity';
import { byId, note, smallButton } from '../page/dom';
import { showError } from '../page/errors';
import { Tabs } from '../page/tabs';
import { save } from './export';
import { Grid, type Rows } from './grid';
import { planOf } from './plan';

/** Rows to show. Only a whole `result` can be exported, and only one with its `sql` has a plan. */
export type Shown = { result: Result; sql?: string } | { rows: Rows };

const VIEWS = ['rows', 'chart', 'plan'];

export class ResultPanel {
  readonly #db: Database;
  readonly #tabs = new Tabs(byId('views'), () => this.#fill());
  #shown?: Shown;

  constructor(db: Database) {
    this.#db = db;
    this.#tabs.show();
    byId('export').onsubmit = (event) => {
      event.preventDefault();
      const [shown, format] = [
        this.#shown,
        byId<HTMLSelectElement>('format').value as NonNullable<ExportOptions['format']>,
      ];
      if (shown && 'result' in shown)
        perform('Exporting…', (activity) => save(db, shown.sql ?? shown.result, format, activity));
    };
  }

  /** Without an argument it shows nothing: an old result must not pass for the answer to a query that failed. */
  show(shown?: Shown): void {
    this.#shown = shown;
    byId('result').hidden = !shown;
    byId('export').hidden = !shown || !('result' in shown);
    for (const view of VIEWS) byId(`${view}-view`).replaceChildren();
    // A plan runs its query several times, so it waits to be asked for.
    this.#tabs.show(this.#tabs.current === 'plan' ? 'rows' : this.#tabs.current);
  }

  async #fill(): Promise<void> {
    const [shown, name] = [this.#shown, this.#tabs.current];
    const view = byId(`${name}-view`);
    if (!shown || view.childElementCount > 0) return;
    const rows = 'rows' in shown ? shown.rows : shown.result;
    const put = (content: HTMLElement) => shown === this.#shown && view.replaceChildren(content);
    if (name === 'rows') {
      put(new Grid(rows).root);
    } else if (name === 'chart') {
      await import('./chart').then(({ chartOf }) => put(chartOf(rows))).catch(showError);
    } else if ('result' in shown && shown.sql) {
      const { sql, result } = shown;
      const measure = () =>
        perform('Timing the plan…', async ({ signal }) => {
          put(await planOf(this.#db, sql, result.stats, signal));
          return 'Timed the plan';
        });
      // The button stays if the timing fails or is cancelled.
      put(smallButton('Time the plan', measure));
      await measure();
    } else {
      put(note('Only a query in SQL has a plan to show.'));
    }
  }
}
