// The SQL box. Its text outlives a reload.

import { byId } from './dom';

const KEY = 'quern-demo-sql';

const box = byId<HTMLTextAreaElement>('sql');

/** A browser that blocks site data throws from `localStorage`. The box still works there, and forgets. */
function withStorage(use: (storage: Storage) => void): void {
  try {
    use(localStorage);
  } catch {}
}

const save = () => withStorage((storage) => storage.setItem(KEY, box.value));

export function startEditor(): void {
  withStorage((storage) => {
    box.value ||= storage.getItem(KEY) ?? '';
  });
  box.oninput = save;
}

/** What Run runs: the box's text or, while that is empty, the example that it shows in grey. */
export const currentSql = (): string => (box.value.trim() ? box.value : box.placeholder);

export function setSql(sql: string): void {
  box.value = sql;
  save();
}
