// Shows a result a page at a time. Only that page's rows are ever made.

import type { Result } from 'quern';
import { byId, element, setUsable } from './dom';
import { formatCount } from './format';

const PAGE_ROWS = 100;
const CELL_CHARACTERS = 1000;
/** Past this, a cell may be cut short on screen, so it gets a tooltip. */
const TOOLTIP_CHARACTERS = 40;

const section = byId('result');
const grid = byId('grid');

export function clearResult(): void {
  section.hidden = true;
  grid.replaceChildren();
  // The buttons' handlers would keep the result in memory.
  for (const button of section.querySelectorAll('button')) button.onclick = null;
}

export function showResult(result: Result, page = 0): void {
  const offset = page * PAGE_ROWS;
  const rows = result.rows({ offset, limit: PAGE_ROWS });
  const columns = result.columns.map(({ name, type }) => ({
    name,
    type,
    className: /int|double|decimal/i.test(type) ? 'number' : '',
  }));
  const head = columns.map(({ name, type, className }) =>
    element('th', { scope: 'col', className }, name, ' ', element('small', {}, type)),
  );
  const body = rows.map((row) =>
    element('tr', {}, ...columns.map(({ name, className }) => cell(row[name], className))),
  );
  grid.replaceChildren(
    element('table', {}, element('thead', {}, element('tr', {}, ...head)), element('tbody', {}, ...body)),
  );
  section.hidden = false;
  grid.scrollTop = 0;

  const last = Math.max(0, Math.ceil(result.numRows / PAGE_ROWS) - 1);
  const targets = { first: 0, previous: Math.max(0, page - 1), next: Math.min(last, page + 1), last };
  for (const [id, target] of Object.entries(targets)) {
    setUsable(byId(id), target !== page);
    byId(id).onclick = () => showResult(result, target);
  }
  const range = `Rows ${formatCount(offset + 1)} to ${formatCount(offset + rows.length)}`;
  byId('shown').textContent = rows.length > 0 ? `${range} of ${formatCount(result.numRows)}` : 'No rows';
}

function cell(value: unknown, className: string): HTMLElement {
  if (value === null) return element('td', { className: `${className} null` }, 'null');
  const whole = String(value);
  const text = whole.length > CELL_CHARACTERS ? `${whole.slice(0, CELL_CHARACTERS)}…` : whole;
  return element('td', { className, ...(text.length > TOOLTIP_CHARACTERS && { title: text }) }, text);
}
