// What the page remembers between visits. A browser that blocks site data throws, and then the page only forgets.

const PREFIX = 'quern-workbench-';

interface Memory {
  sql: string;
  spl: string;
  history: string[];
  theme: string;
}

export function recall<Key extends keyof Memory>(key: Key): Memory[Key] | undefined {
  try {
    return JSON.parse(localStorage.getItem(PREFIX + key) ?? '');
  } catch {
    return undefined;
  }
}

export function remember<Key extends keyof Memory>(key: Key, value: Memory[Key]): void {
  try {
    localStorage.setItem(PREFIX + key, JSON.stringify(value));
  } catch {}
}
