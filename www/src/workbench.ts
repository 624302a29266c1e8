// Joins the parts of the page around an open database.

import type { Database, Description } from 'quern';
import { bringIn } from './data/importing';
import { ensureSample } from './data/samples';
import { onOrigins } from './data/sources';
import { SideBar } from './data/tables';
import { perform } from './page/activity';
import { byId, isDialogOpen } from './page/dom';
import { clearError, showError } from './page/errors';
import { Tabs } from './page/tabs';
import { ResultPanel, type Shown } from './results/panel';
import { SplPane } from './spl/pane';
import { SqlPane } from './sql/pane';
import { startTour } from './tour/pane';

export class Workbench {
  readonly #db: Database;
  readonly #sql: SqlPane;
  readonly #spl: SplPane;
  readonly #sideBar: SideBar;
  readonly #results: ResultPanel;
  readonly #panes = new Tabs(byId('panes'), (name) => this.#onPane(name));
  /** The last result of each editor. */
  readonly #shown: Record<string, Shown | undefined> = {};
  #hasDashboard = false;

  constructor(db: Database) {
    this.#db = db;
    this.#results = new ResultPanel(db);
    this.#sql = new SqlPane(db, (shown) => this.#show('sql', shown));
    this.#spl = new SplPane(db, (shown) => this.#show('spl', shown));
    this.#sideBar = new SideBar(
      db,
      (table) => perform('Running…', ({ signal }) => this.#explore(table, signal)),
      (tables) => {
        this.#sql.editor.setTables(tables);
        byId('welcome').hidden = tables.length > 0;
      },
    );
    startTour(db);
    onOrigins((origins) => bringIn(db, origins, (name) => this.#welcome(name)).catch(showError));
    byId('sample').onclick = () =>
      perform('Fetching the sample…', async (activity) => {
        const outcome = await ensureSample(db, 'nyc_flights', activity);
        await this.#welcome('nyc_flights');
        return outcome;
      });
    document.addEventListener('keydown', (event) => {
      if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey) || event.repeat) return;
      if (!isDialogOpen()) ({ sql: this.#sql, spl: this.#spl })[this.#panes.current]?.run();
    });
    addEventListener('hashchange', () => this.#panes.show(location.hash.slice(1)));
    this.#panes.show(location.hash.slice(1));
  }

  /** Lists the tables of earlier visits, and says whether there are any. */
  async start(): Promise<boolean> {
    const [first] = await this.#sideBar.refresh();
    this.#sql.offerExamples(first);
    return first !== undefined;
  }

  #onPane(name: string): void {
    history.replaceState(null, '', `#${name}`);
    clearError();
    this.#results.show(this.#shown[name]);
    if (name !== 'dashboard' || this.#hasDashboard) return;
    // It brings the plotting library with it.
    import('./dashboard/pane').then(({ startDashboard }) => {
      if (!this.#hasDashboard) startDashboard(this.#db);
      this.#hasDashboard = true;
    }, showError);
  }

  #show(pane: string, shown?: Shown): void {
    this.#shown[pane] = shown;
    if (this.#panes.current === pane) this.#results.show(shown);
  }

  #explore(table: Description, signal?: AbortSignal): Promise<string> {
    this.#panes.show('sql');
    this.#sideBar.unfold(table.name);
    return this.#sql.explore(table, signal);
  }

  /** Shows a table that has just come in. Cancel has nothing left to undo by now. */
  async #welcome(name: string): Promise<void> {
    const table = (await this.#sideBar.refresh()).find((own) => own.name === name);
    if (table) await this.#explore(table);
  }
}
