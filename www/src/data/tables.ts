// The side bar: tables, their columns and indexes, and the storage that they take.

import type { Column, Database, Description } from 'quern';
import { perform } from '../page/activity';
import { byId, element, note, smallButton, styled } from '../page/dom';
import { describeError } from '../page/errors';
import { counted, formatBytes } from '../page/format';
import { type Profile, profile } from './profile';

const COLUMNS_AT_ONCE = 50;

function drawProfile({ nulls, counts, caption }: Profile): HTMLElement[] {
  const most = Math.max(...counts);
  const bar = (count: number) =>
    styled(element('i', {}), { height: count ? `max(1px, ${(100 * count) / most}%)` : '0' });
  const bars = element(
    'span',
    { className: 'spark', role: 'img', ariaLabel: `Counts: ${counts.join(', ')}` },
    ...counts.map(bar),
  );
  const words = [nulls ? counted(nulls, 'null') : 'no nulls', caption].filter(Boolean).join('; ');
  return [...(counts.length > 0 ? [bars] : []), element('small', { title: words }, words)];
}

/** One table. Its columns are listed and measured when it is first unfolded. */
class Entry {
  readonly root: HTMLDetailsElement;
  readonly #db: Database;
  readonly #table: Description;
  readonly #columns = element('ul', { className: 'columns' });
  readonly #more = smallButton('More columns', () => this.#listMore());
  readonly #measuring = new AbortController();
  #waiting: [Column, HTMLElement][] = [];

  constructor(db: Database, table: Description, actions: HTMLElement[]) {
    this.#db = db;
    this.#table = table;
    const { name, rows, bytes, attached, key, orderBy, indexes, children } = table;
    const facts = [
      attached && 'Read in place, until the page is closed',
      key.length > 0 && `Key: ${key.join(', ')}`,
      orderBy.length > 0 && `In order of ${orderBy.join(', ')}`,
      ...indexes.map(
        ({ name, kind, on, bytes }) => `Index ${name}: ${kind} on ${on.join(', ')}, ${formatBytes(bytes)}`,
      ),
      children.length > 0 && `With ${children.join(', ')}`,
    ];
    // Measuring a table on another host would download it, so that is left to the user.
    const measure = smallButton('Measure columns', () => this.#measure());
    this.root = element(
      'details',
      { ontoggle: () => this.root.open && this.#columns.childElementCount === 0 && this.#listMore() },
      element(
        'summary',
        {},
        element('b', {}, name),
        ' ',
        element('small', {}, `${counted(rows, 'row')}, ${formatBytes(bytes)}`),
      ),
      element('div', { className: 'bar' }, ...actions, attached && measure),
      ...facts.map((fact) => fact && note(fact)),
      this.#columns,
      this.#more,
    );
  }

  stop(): void {
    this.#measuring.abort();
  }

  #listMore(): void {
    const [{ columns, attached }, listed] = [this.#table, this.#columns.childElementCount];
    for (const column of columns.slice(listed, listed + COLUMNS_AT_ONCE)) {
      const item = element(
        'li',
        {},
        element('span', { title: column.name }, column.name, ' ', element('small', {}, column.type)),
      );
      this.#columns.append(item);
      this.#waiting.push([column, item]);
    }
    this.#more.hidden = this.#columns.childElementCount === columns.length;
    if (!attached) this.#measure();
  }

  async #measure(): Promise<void> {
    const { signal } = this.#measuring;
    this.#columns.ariaBusy = 'true';
    for (const [column, item] of this.#waiting.splice(0)) {
      if (signal.aborted) return;
      const failed = (error: unknown) => [element('small', { title: describeError(error) }, describeError(error))];
      item.append(...(await profile(this.#db, this.#table, column, signal).then(drawProfile, failed)));
    }
    this.#columns.ariaBusy = 'false';
  }
}

export class SideBar {
  readonly #db: Database;
  readonly #explore: (table: Description) => void;
  readonly #onList: (tables: Description[]) => void;
  readonly #entries = new Map<string, { entry: Entry; seen: string }>();
  #refreshing: Promise<Description[]> = Promise.resolve([]);
  #next?: Promise<Description[]>;

  constructor(db: Database, explore: (table: Description) => void, onList: (tables: Description[]) => void) {
    this.#db = db;
    this.#explore = explore;
    this.#onList = onList;
    db.on('change', ({ table }) => {
      // An update may leave the description as it was.
      const known = this.#entries.get(table);
      if (known) known.seen = '';
      this.refresh();
    });
  }

  /** Lists the tables as they now are. Calls made while it is busy share one more round. */
  refresh(): Promise<Description[]> {
    this.#next ??= this.#refreshing.then(() => {
      this.#next = undefined;
      this.#refreshing = this.#list().catch((error) => {
        byId('storage').textContent = describeError(error);
        return [];
      });
      return this.#refreshing;
    });
    return this.#next;
  }

  unfold(name: string): void {
    for (const [own, { entry }] of this.#entries) entry.root.open = own === name;
  }

  async #list(): Promise<Description[]> {
    const names = await this.#db.tables();
    const outcomes = await Promise.allSettled(names.map((name) => this.#db.table(name).describe()));
    const tables = outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? [outcome.value] : []));
    for (const [name, { entry }] of this.#entries) {
      if (names.includes(name)) continue;
      entry.stop();
      this.#entries.delete(name);
    }
    const roots = outcomes.map((outcome, at) =>
      outcome.status === 'fulfilled'
        ? this.#entryOf(outcome.value).root
        : element(
            'div',
            { className: 'damaged' },
            element('b', {}, names[at]),
            note(describeError(outcome.reason)),
            this.#remover(names[at], false),
          ),
    );
    const [list, focused] = [byId('tables'), document.activeElement];
    list.replaceChildren(...(roots.length > 0 ? roots : [note('None yet.')]));
    if (focused instanceof HTMLElement && list.contains(focused)) focused.focus();
    this.#onList(tables);
    await this.#showStorage();
    return tables;
  }

  #entryOf(table: Description): Entry {
    const [known, seen] = [this.#entries.get(table.name), JSON.stringify([table.rows, table.bytes, table.columns])];
    if (known?.seen === seen) return known.entry;
    known?.entry.stop();
    const actions = [smallButton('Explore', () => this.#explore(table)), this.#remover(table.name, table.attached)];
    const entry = new Entry(this.#db, table, actions);
    entry.root.open = known?.entry.root.open ?? false;
    this.#entries.set(table.name, { entry, seen });
    return entry;
  }

  #remover(name: string, isAttached: boolean): HTMLElement {
    return smallButton(isAttached ? 'Close' : 'Delete', () => {
      if (!isAttached && !confirm(`Delete the table ${name} from this browser?`)) return;
      perform('Removing…', async ({ signal }) => {
        this.#entries.get(name)?.entry.stop();
        await (isAttached ? this.#db.detach(name, { signal }) : this.#db.table(name).drop({ signal }));
        await this.refresh();
        // The button that had the focus has gone with its table.
        byId('pick').focus();
        return `${isAttached ? 'Closed' : 'Deleted'} ${name}`;
      });
    });
  }

  async #showStorage(): Promise<void> {
    const used = formatBytes((await this.#db.usage()).bytes);
    if (this.#db.info.storage === 'memory') {
      byId('storage').textContent = `${used} in memory. This window has no storage, so tables go on reload.`;
      return;
    }
    const { quota = 0 } = await navigator.storage.estimate();
    byId('storage').textContent = `${used} kept in this browser, which allows ${formatBytes(quota)}.`;
  }
}
