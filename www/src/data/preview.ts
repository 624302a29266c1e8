// Shows what an import would make of a file, and lets the user correct it.

import type { Column, Database, ImportOptions, Result, Sniffed, SniffOptions } from 'quern';
import { byId, type Choice, element, labelled, menu, note } from '../page/dom';
import { describeError } from '../page/errors';
import { counted, formatCount, formatValue, isNumeric } from '../page/format';
import { nameOf, type Origin } from './sources';

export interface Decision {
  name: string;
  options: SniffOptions & Pick<ImportOptions, 'orderBy'>;
  /** Whether to attach the file rather than import it. */
  inPlace: boolean;
}

type Found = Sniffed & { sample: Result };

const SHOWN = { rows: 8, columns: 60 };
const TYPES = ['text', 'integer', 'double', 'decimal(18,2)', 'decimal(38,9)', 'boolean', 'date', 'time', 'timestamp'];
const DELIMITERS = Object.entries({ ',': 'comma', ';': 'semicolon', '\t': 'tab', '|': 'bar', ' ': 'space' });
const ENCODINGS = [
  'windows-1252',
  'windows-1250',
  'windows-1251',
  'utf-16le',
  'utf-16be',
  'shift_jis',
  'gbk',
  'euc-kr',
];
const TEXT_FORMATS = ['csv', 'tsv'];

const dialog = byId<HTMLDialogElement>('preview');
const [problem, table] = [byId('preview-error'), byId('preview-rows')];

class Preview {
  readonly #db: Database;
  readonly #origin: Origin;
  readonly decision: Decision;
  #sniffing?: AbortController;
  /** The last answer. It is kept through a failure, whose cause may be a choice made in its table. */
  #found?: Found;

  constructor(db: Database, origin: Origin, decision: Decision) {
    this.#db = db;
    this.#origin = origin;
    this.decision = decision;
  }

  stop(): void {
    this.#sniffing?.abort();
  }

  async sniff(failure = ''): Promise<void> {
    this.stop();
    this.#sniffing = new AbortController();
    const [{ signal }, { orderBy: _, ...options }] = [this.#sniffing, this.decision.options];
    dialog.ariaBusy = 'true';
    byId('preview-summary').textContent = 'Reading the first rows…';
    try {
      this.#found = await this.#db.sniff(this.#origin, { ...options, signal });
      problem.textContent = failure;
      byId('preview-summary').textContent = summary(this.#found);
    } catch (error) {
      if (signal.aborted) return;
      problem.textContent = describeError(error);
      byId('preview-summary').textContent = '';
    }
    const focused = dialog.contains(document.activeElement) ? document.activeElement?.ariaLabel : undefined;
    byId('preview-options').replaceChildren(...this.#controls());
    table.replaceChildren(...(this.#found ? this.#sample(this.#found) : []));
    if (focused)
      [...dialog.querySelectorAll<HTMLElement>('input, select')].find((own) => own.ariaLabel === focused)?.focus();
    dialog.ariaBusy = 'false';
  }

  /** A change to how the file is cut may rename its columns, so choices that name them go. */
  #set(change: SniffOptions, recuts = false): void {
    Object.assign(this.decision.options, change, recuts && { types: undefined, orderBy: undefined });
    this.sniff();
  }

  #controls(): HTMLElement[] {
    const [found, { options }] = [this.#found, this.decision];
    const choose = (
      label: string,
      told: string | undefined,
      choices: Choice[],
      own: unknown,
      set: (to: string) => void,
    ) => labelled(label, menu([['', told ? `${told} (found)` : 'automatic'], ...choices], String(own ?? ''), set));
    const type = (label: string, placeholder: string, value: string | undefined, set: (to: string) => void) => {
      const input = element('input', { placeholder, value: value ?? '', size: 12, onchange: () => set(input.value) });
      return labelled(label, input);
    };
    const isText = !found || TEXT_FORMATS.includes(found.format);
    const delimiter = DELIMITERS.find(([mark]) => mark === found?.delimiter)?.[1];
    const header = found?.header === undefined ? undefined : found.header ? 'names' : 'data';
    const inPlace = element('input', { type: 'checkbox', checked: this.decision.inPlace });
    inPlace.onchange = () => {
      this.decision.inPlace = inPlace.checked;
    };
    const headers: Choice[] = Object.entries({ true: 'names', false: 'data' });
    const controls = [
      found?.sheets &&
        choose('Sheet', found.sheet, found.sheets, options.sheet, (to) => this.#set({ sheet: to || undefined }, true)),
      (isText || found.sheets) &&
        choose('First line', header, headers, options.header, (to) =>
          this.#set({ header: to ? to === 'true' : undefined }, true),
        ),
      isText && [
        choose('Separator', delimiter, DELIMITERS, options.delimiter, (to) =>
          this.#set({ delimiter: to || undefined }, true),
        ),
        labelled(
          'Encoding',
          menu([['', 'utf-8'], ...ENCODINGS], options.encoding ?? '', (to) =>
            this.#set({ encoding: to || undefined }, true),
          ),
        ),
        choose('Decimal mark', found?.decimal, ['.', ','], options.decimal, (to) =>
          this.#set({ decimal: (to as '.' | ',') || undefined }),
        ),
        type('Date format', 'DD/MM/YYYY', options.dateFormat, (to) => this.#set({ dateFormat: to || undefined })),
        type('Null values', 'NA, -', options.nulls?.join(', '), (to) =>
          this.#set({ nulls: to ? to.split(',').map((word) => word.trim()) : undefined }),
        ),
      ],
      (isText || found.format === 'jsonl') &&
        labelled(
          'Bad lines',
          menu([['', 'stop'], 'skip'], options.badLines ?? '', (to) =>
            this.#set({ badLines: to ? 'skip' : undefined }),
          ),
        ),
      found &&
        labelled(
          'Store in order of',
          menu([['', 'the file'], ...found.columns.map(({ name }) => name)], String(options.orderBy ?? ''), (to) => {
            options.orderBy = to || undefined;
          }),
        ),
      (found?.format === 'parquet' || found?.format === 'ctx') && labelled('Read in place, with no copy', inPlace),
    ];
    return controls.flat().filter((control) => control instanceof HTMLElement);
  }

  #sample({ columns, sample }: Found): HTMLElement[] {
    const [shown, { types }] = [columns.slice(0, SHOWN.columns), this.decision.options];
    const heading = ({ name, type }: Column) => {
      const own = types && Object.hasOwn(types, name) ? types[name] : '';
      const choice = menu([['', own ? 'automatic' : `${type} (found)`], ...TYPES], own, (to) => {
        const others = Object.entries(types ?? {}).filter(([other]) => other !== name);
        this.#set({ types: Object.fromEntries(to ? [...others, [name, to]] : others) });
      });
      return element(
        'th',
        { scope: 'col' },
        element('div', {}, name),
        Object.assign(choice, { ariaLabel: `Type of ${name}` }),
      );
    };
    const rows = sample.rows({ limit: SHOWN.rows, decimals: 'string' }).map((row) => {
      const cell = ({ name, type }: Column) => {
        const className = row[name] === null ? 'null' : isNumeric(type) ? 'number' : '';
        return element('td', { className }, formatValue(row[name]));
      };
      return element('tr', {}, ...shown.map(cell));
    });
    const head = element('thead', {}, element('tr', {}, ...shown.map(heading)));
    const rest =
      columns.length > shown.length ? [note(`And ${counted(columns.length - shown.length, 'more column')}.`)] : [];
    return [element('table', {}, head, element('tbody', {}, ...rows)), ...rest];
  }
}

function summary({ format, columns, rows, complete, skipped }: Found): string {
  const size = complete ? counted(rows, 'row') : `types told from the first ${formatCount(rows)} rows`;
  return `${format.toUpperCase()}, ${counted(columns.length, 'column')}, ${size}. ${describeSkipped(skipped)}`;
}

export function describeSkipped(skipped: Sniffed['skipped']): string {
  const first = skipped?.lines[0];
  return first ? `${counted(skipped.count, 'line')} left out, first line ${first.line}: ${first.cause}` : '';
}

/** Resolves to what the user has settled on, or to nothing if they cancel. `failure` is why an earlier try failed. */
export function preview(
  db: Database,
  origin: Origin,
  start: Decision,
  failure?: string,
): Promise<Decision | undefined> {
  const [view, name] = [new Preview(db, origin, start), byId<HTMLInputElement>('preview-name')];
  byId('preview-title').textContent = `Import ${nameOf(origin)}`;
  name.value = start.name;
  for (const part of [problem, table, byId('preview-options')]) part.replaceChildren();
  dialog.returnValue = '';
  dialog.showModal();
  view.sniff(failure);
  return new Promise((resolve) => {
    dialog.onclose = () => {
      view.stop();
      resolve(dialog.returnValue === 'import' ? { ...view.decision, name: name.value.trim() } : undefined);
    };
  });
}
