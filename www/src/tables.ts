// The list of tables and their columns.

import type { Description } from 'quern';
import { byId, element, smallButton } from './dom';
import { counted, formatBytes } from './format';

export interface TableActions {
  explore(table: Description): void;
  drop(table: Description): void;
}

/** Lists `tables`, with the columns of `current` unfolded. */
export function showTables(tables: Description[], current: Description | undefined, actions: TableActions): void {
  const entries = tables.map((table) => entry(table, table === current, actions));
  byId('tables').replaceChildren(...(entries.length > 0 ? entries : [element('p', {}, 'None yet.')]));
}

function entry(table: Description, open: boolean, actions: TableActions): HTMLElement {
  const size = element('small', {}, `${counted(table.rows, 'row')}, ${formatBytes(table.bytes)}`);
  const columns = table.columns.flatMap(({ name, type }) => [element('dt', {}, name), element('dd', {}, type)]);
  return element(
    'details',
    { open },
    element('summary', {}, table.name, ' ', size),
    element('dl', {}, ...columns),
    element(
      'div',
      { className: 'bar' },
      smallButton('Explore', () => actions.explore(table)),
      smallButton('Delete', () => actions.drop(table)),
    ),
  );
}
