// The queries that were run, the latest first.

import { byId, element, note } from '../page/dom';
import { recall, remember } from '../page/memory';

const KEPT = 100;
/** Longer queries would soon fill the browser's allowance. */
const MOST_CHARACTERS = 20_000;

export function addToHistory(sql: string): void {
  if (sql.length > MOST_CHARACTERS) return;
  remember('history', [...new Set([sql, ...(recall('history') ?? [])])].slice(0, KEPT));
}

export function showHistory(choose: (sql: string) => void): void {
  const [dialog, list] = [byId<HTMLDialogElement>('history'), byId('history-list')];
  const entry = (sql: string) => element('button', { onclick: () => choose(sql) }, sql);
  const fill = () => {
    const entries = (recall('history') ?? []).map(entry);
    list.replaceChildren(...(entries.length > 0 ? entries : [note('No queries yet.')]));
  };
  byId('history-clear').onclick = () => {
    remember('history', []);
    fill();
  };
  fill();
  dialog.showModal();
}
