// A grid that scrolls through any number of rows and columns. Only the cells in view exist.

import type { Column, Row, RowsOptions } from 'quern';
import { clamp } from '../page/bins';
import { element, styled } from '../page/dom';
import { formatCount, formatValue, isNumeric } from '../page/format';

/** What a grid needs of a result. */
export interface Rows {
  readonly numRows: number;
  readonly columns: readonly Column[];
  rows(options: RowsOptions): Row[];
}

/** In pixels, as in the style sheet. */
const [ROW, HEAD, CHARACTER, PADDING] = [26, 42, 7.9, 20];
/** Browsers cut off taller elements. Past this, a pixel of the scroll bar stands for more than a pixel of rows. */
const TALLEST = 8e6;
const MEASURED_CELLS = 5000;

/** Where each column begins, and last the whole width. The first is that of the row numbers. */
function edgesOf(result: Rows): number[] {
  const limit = clamp(Math.floor(MEASURED_CELLS / result.columns.length), 1, 100);
  const sample = [0, Math.max(0, result.numRows - limit)].flatMap((offset) =>
    result.rows({ offset, limit, decimals: 'string' }),
  );
  const lengths = result.columns.map(({ name, type }) =>
    Math.max(name.length, type.length, ...sample.map((row) => formatValue(row[name]).length)),
  );
  const edges = [0];
  for (const length of [formatCount(result.numRows).length, ...lengths]) {
    edges.push(edges[edges.length - 1] + Math.ceil(Math.min(length, 44) * CHARACTER) + PADDING);
  }
  return edges;
}

export class Grid {
  readonly root: HTMLElement;
  readonly #result: Rows;
  readonly #edges: number[];
  readonly #table = element('table', { role: 'presentation' });
  readonly #view: HTMLElement;
  readonly #footer = element('p', { className: 'note grid-footer' });
  /** The top row. It may have a fraction, so that small steps of a wheel add up. */
  #first = 0;
  /** The `scrollTop` that goes with it. Any other was set by the user. */
  #top = 0;
  #active?: [row: number, column: number];

  constructor(result: Rows) {
    this.#result = result;
    this.#edges = edgesOf(result);
    const size = {
      height: `${Math.min(TALLEST, HEAD + (result.numRows + 1) * ROW)}px`,
      width: `${this.#edges.at(-1)}px`,
    };
    const counts = { ariaRowCount: String(result.numRows + 1), ariaColCount: String(result.columns.length + 1) };
    this.#view = element(
      'div',
      { className: 'grid', role: 'grid', ariaLabel: 'Rows', ariaReadOnly: 'true', tabIndex: 0, ...counts },
      styled(element('div', {}, this.#table), size),
    );
    this.root = element('div', { className: 'fill' }, this.#view, this.#footer);
    this.#view.onscroll = () => this.#onScroll();
    this.#view.onkeydown = (event) => this.#onKey(event);
    this.#view.addEventListener('wheel', (event) => this.#onWheel(event), { passive: false });
    new ResizeObserver(() => this.#draw()).observe(this.#view);
  }

  get #fitting(): number {
    return Math.max(1, Math.floor((this.#view.clientHeight - HEAD) / ROW));
  }

  get #lastFirst(): number {
    return Math.max(0, this.#result.numRows - this.#fitting);
  }

  get #travel(): number {
    return Math.max(1, this.#view.scrollHeight - this.#view.clientHeight);
  }

  #onScroll(): void {
    if (this.#view.scrollTop !== this.#top) {
      this.#top = this.#view.scrollTop;
      this.#first = clamp(this.#top / this.#travel, 0, 1) * this.#lastFirst;
    }
    this.#draw();
  }

  #scrollTo(first: number): void {
    this.#first = clamp(first, 0, this.#lastFirst);
    this.#view.scrollTop = (this.#first / Math.max(1, this.#lastFirst)) * this.#travel;
    this.#top = this.#view.scrollTop;
    this.#draw();
  }

  /** On a shortened scroll bar, the browser's own step would pass over rows. */
  #onWheel(event: WheelEvent): void {
    const isSideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (this.#result.numRows * ROW < TALLEST || event.ctrlKey || isSideways) return;
    event.preventDefault();
    this.#scrollTo(this.#first + event.deltaY * [1 / ROW, 1, this.#fitting][event.deltaMode]);
  }

  #onKey(event: KeyboardEvent): void {
    const [row, column] = this.#active ?? [Math.round(this.#first), 0];
    const [page, step, isFar] = [this.#fitting, this.#active ? 1 : 0, event.ctrlKey || event.metaKey];
    const next = {
      ArrowUp: [row - step, column],
      ArrowDown: [row + step, column],
      ArrowLeft: [row, column - step],
      ArrowRight: [row, column + step],
      PageUp: [row - page, column],
      PageDown: [row + page, column],
      Home: [isFar ? 0 : row, 0],
      End: [isFar ? Infinity : row, Infinity],
    }[event.key];
    if (!next || this.#result.numRows === 0) return;
    event.preventDefault();
    this.#activate(clamp(next[0], 0, this.#result.numRows - 1), clamp(next[1], 0, this.#result.columns.length - 1));
  }

  #activate(row: number, column: number): void {
    const view = this.#view;
    this.#active = [row, column];
    const [left, right] = [column ? this.#edges[column + 1] : 0, this.#edges[column + 2]];
    view.scrollLeft = clamp(view.scrollLeft, right - view.clientWidth, left);
    this.#scrollTo(clamp(Math.round(this.#first), row - this.#fitting + 1, row));
  }

  #draw(): void {
    const [{ scrollLeft, clientWidth }, { numRows, columns }, edges] = [this.#view, this.#result, this.#edges];
    const offset = Math.round(Math.min(this.#first, this.#lastFirst));
    const rows = this.#result.rows({ offset, limit: this.#fitting, decimals: 'string' });
    // Place 0 has the row numbers, so a column's place is one more than its position.
    const isInView = (place: number) => edges[place + 1] > scrollLeft && edges[place] < scrollLeft + clientWidth;
    const places = [...edges.keys()].slice(0, -1).filter(isInView);
    const line = (number: number, cell: (place: number) => HTMLElement) => {
      const cells = places.map((place) => Object.assign(cell(place), { ariaColIndex: String(place + 1) }));
      return element('tr', { role: 'row', ariaRowIndex: String(number) }, ...cells);
    };
    const alignment = (place: number) => (place === 0 || isNumeric(columns[place - 1].type) ? 'number' : '');
    const head = line(1, (place) => {
      const { name, type } = columns[place - 1] ?? { name: '#', type: '' };
      const made = element(
        'th',
        { role: 'columnheader', className: alignment(place) },
        name,
        element('small', {}, type),
      );
      return styled(made, { width: `${edges[place + 1] - edges[place]}px` });
    });
    const body = rows.map((row, at) =>
      line(offset + at + 2, (place) => {
        if (place === 0) return element('th', { role: 'rowheader', className: 'number' }, formatCount(offset + at + 1));
        const value = row[columns[place - 1].name];
        const isActive = this.#active?.[0] === offset + at && this.#active[1] === place - 1;
        const className = `${alignment(place)}${value === null ? ' null' : ''}`;
        const onclick = () => isActive || this.#activate(offset + at, place - 1);
        return element(
          'td',
          { role: 'gridcell', className, onclick, ...(isActive && { id: 'active-cell' }) },
          formatValue(value),
        );
      }),
    );
    const [left, right] = [edges[places[0] ?? 0], edges[(places.at(-1) ?? 0) + 1]];
    styled(this.#table, { marginLeft: `${left}px`, width: `${right - left}px` });
    this.#table.replaceChildren(element('thead', {}, head), element('tbody', {}, ...body));

    const active = this.#table.querySelector('#active-cell');
    if (active) this.#view.setAttribute('aria-activedescendant', active.id);
    else this.#view.removeAttribute('aria-activedescendant');
    const range = `Rows ${formatCount(offset + 1)} to ${formatCount(offset + rows.length)} of ${formatCount(numRows)}`;
    this.#footer.replaceChildren(numRows > 0 ? range : 'No rows', ' ', element('samp', {}, active?.textContent ?? ''));
  }
}
