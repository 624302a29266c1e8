// Linked charts. Each move of a range asks the whole table again: nothing is summed ahead.

import type { Database } from 'quern';
import { ensureSample } from '../data/samples';
import { perform } from '../page/activity';
import { countsOf } from '../page/bins';
import { byId, element } from '../page/dom';
import { showError } from '../page/errors';
import { counted, formatDuration } from '../page/format';
import { BOARDS, type Board, queriesOf } from './boards';
import { Histogram } from './histogram';

class Dashboard {
  readonly charts: Histogram[];
  readonly #db: Database;
  readonly #board: Board;
  readonly #summary = element('output', {});
  /** Each chart's last query, and its answer. */
  #answers: { sql: string; counts: number[] }[] = [];
  #isStale = false;
  #isUpdating = false;

  constructor(db: Database, board: Board) {
    this.#db = db;
    this.#board = board;
    this.charts = board.dimensions.map((dimension) => new Histogram(dimension, () => this.#follow()));
    byId('board-summary').replaceChildren(this.#summary);
    byId('charts').replaceChildren(...this.charts.map(({ root }) => root));
  }

  /** Only one update runs at a time, and moves made meanwhile share the next. */
  async #follow(): Promise<void> {
    this.#isStale = true;
    if (this.#isUpdating) return;
    this.#isUpdating = true;
    this.#summary.ariaBusy = 'true';
    while (this.#isStale) {
      this.#isStale = false;
      await this.update().catch(showError);
    }
    this.#isUpdating = false;
    this.#summary.ariaBusy = 'false';
  }

  async update(signal?: AbortSignal): Promise<void> {
    const [start, { dimensions, noun }] = [performance.now(), this.#board];
    const brushes = this.charts.map(({ brush }) => brush);
    const queries = queriesOf(this.#board, brushes);
    const changed = [...queries.keys()].filter((chart) => queries[chart] !== this.#answers[chart]?.sql);
    const results = await this.#db.batch(
      changed.map((chart) => queries[chart]),
      { signal },
    );
    changed.forEach((chart, at) => {
      const counts = countsOf(results[at], dimensions[chart].bins);
      this.#answers[chart] = { sql: queries[chart], counts };
      this.charts[chart].draw(counts.slice(0, -1));
    });
    // Any one chart holds the rows that pass the other ranges, so its own range picks out those that pass all.
    const [first, last] = brushes[0] ?? [0, dimensions[0].bins];
    const total = this.#answers[0].counts.slice(first, last + 1).reduce((sum, count) => sum + count, 0);
    const { duration } = performance.measure('dashboard update', { start });
    performance.clearMeasures('dashboard update');
    this.#summary.replaceChildren(
      element('b', {}, counted(total, noun)),
      `, counted and drawn in ${formatDuration(duration)}`,
    );
  }
}

export function startDashboard(db: Database): void {
  const buttons = BOARDS.map((board) => {
    const button = element('button', { type: 'button', className: 'starts', ariaPressed: 'false' }, board.label);
    button.onclick = () =>
      perform('Preparing the dashboard…', async (activity) => {
        const outcome = await ensureSample(db, board.table, activity);
        for (const other of buttons) other.ariaPressed = String(other === button);
        await new Dashboard(db, board).update(activity.signal);
        return outcome;
      });
    return button;
  });
  byId('boards').replaceChildren(...buttons);
}
