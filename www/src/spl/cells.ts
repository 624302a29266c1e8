// A script's grid of cells, each with its value below its text.

import type { CellValue } from 'quern';
import { clamp } from '../page/bins';
import { byId, element } from '../page/dom';
import { showError } from '../page/errors';
import { counted, formatCount, formatValue } from '../page/format';

const LEAST = { rows: 5, columns: 3 };
const MOST_CELLS = 5000;

const columnName = (column: number): string =>
  (column >= 26 ? columnName(Math.floor(column / 26) - 1) : '') + String.fromCharCode(65 + (column % 26));

const cellName = (row: number, column: number): string => `${columnName(column)}${row + 1}`;

const linesOf = (text: string): string[] => text.replace(/[\r\n]+$/, '').split(/\r\n|\r|\n/);

export class CellGrid {
  readonly #root = byId('cells');
  readonly #parameters = byId<HTMLTextAreaElement>('parameters');
  readonly #onChange: (script: string) => void;
  readonly #onInspect: (value: CellValue) => void;
  #texts: string[][] = [];

  constructor(script: string, onChange: (script: string) => void, onInspect: (value: CellValue) => void) {
    this.#onChange = onChange;
    this.#onInspect = onInspect;
    this.#parameters.oninput = () => onChange(this.script);
    this.setScript(script);
  }

  /** The script as text: its parameters, then a line for each row with tabs between the cells. */
  get script(): string {
    const parameters = linesOf(this.#parameters.value).filter((line) => line.trim());
    const declared = parameters.map((line) => `#${line.trim().replace(/^#/, '')}`);
    // A space keeps a first cell that begins with # from being read as a parameter.
    const rows = this.#texts
      .map((row) => row.join('\t'))
      .join('\n')
      .replace(/^#/, ' #');
    return [...declared, rows].join('\n');
  }

  setScript(script: string): void {
    this.#texts = [];
    this.#parameters.value = '';
    this.#paste(script, 0, 0);
  }

  showValues(values: CellValue[]): void {
    for (const shown of this.#root.querySelectorAll('button')) shown.remove();
    for (const input of this.#root.querySelectorAll('input')) input.ariaInvalid = null;
    for (const own of values) {
      const size = own.length === null ? '' : `${counted(own.length, 'member')}: `;
      const text = `${size}${formatValue(own.value).slice(0, 200)}`;
      const button = element(
        'button',
        { type: 'button', ariaLabel: `Value of ${own.cell}: ${text}`, title: own.kind },
        text,
      );
      button.onclick = () => this.#onInspect(own);
      this.#input(own.cell)?.after(button);
    }
  }

  markError(cell: string): void {
    const input = this.#input(cell);
    if (!input) return;
    input.ariaInvalid = 'true';
    input.focus();
  }

  #input(cell: string): HTMLInputElement | null {
    return this.#root.querySelector(`input[name="${CSS.escape(cell)}"]`);
  }

  #paste(text: string, top: number, left: number): void {
    const lines = linesOf(text);
    const declared = top + left > 0 ? 0 : [...lines, ''].findIndex((line) => !line.startsWith('#'));
    const rows = lines.slice(declared).map((line) => line.split('\t'));
    const cells = (top + rows.length) * (left + rows.reduce((most, { length }) => Math.max(most, length), 0));
    if (cells > MOST_CELLS) {
      showError(`That would make ${formatCount(cells)} cells, and the grid holds ${formatCount(MOST_CELLS)}.`);
    } else {
      if (declared > 0)
        this.#parameters.value = lines
          .slice(0, declared)
          .map((line) => line.slice(1))
          .join('\n');
      rows.forEach((row, at) => {
        this.#texts[top + at] ??= [];
        this.#texts[top + at].splice(left, row.length, ...row);
      });
    }
    this.#draw();
  }

  /** Leaves an empty row and column after the last that are filled, so that the grid grows as it is used. */
  #size(): [rows: number, columns: number] {
    const widths = Array.from(this.#texts, (row) => (row?.findLastIndex(Boolean) ?? -1) + 1);
    return [
      Math.max(LEAST.rows, widths.findLastIndex(Boolean) + 2),
      Math.max(LEAST.columns, Math.max(0, ...widths) + 1),
    ];
  }

  #draw(): void {
    const [rows, columns] = this.#size();
    const focused = this.#root.querySelector<HTMLInputElement>('input:focus');
    const old = this.#texts;
    this.#texts = Array.from({ length: rows }, (_, row) =>
      Array.from({ length: columns }, (_, column) => old[row]?.[column] ?? ''),
    );
    const head = this.#texts[0].map((_, column) => element('th', { scope: 'col' }, columnName(column)));
    const body = this.#texts.map((texts, row) =>
      element(
        'tr',
        {},
        element('th', { scope: 'row' }, String(row + 1)),
        ...texts.map((_, column) => this.#cell(row, column)),
      ),
    );
    this.#root.replaceChildren(
      element('thead', {}, element('tr', {}, element('td', {}), ...head)),
      element('tbody', {}, ...body),
    );
    const again = focused && this.#input(focused.name);
    again?.focus();
    again?.setSelectionRange(focused?.selectionStart ?? 0, focused?.selectionEnd ?? 0);
    this.#onChange(this.script);
  }

  #cell(row: number, column: number): HTMLElement {
    const [name, value] = [cellName(row, column), this.#texts[row][column]];
    const input = element('input', {
      name,
      ariaLabel: name,
      value,
      spellcheck: false,
      autocomplete: 'off',
      autocapitalize: 'off',
    });
    const fit = () => {
      input.size = clamp(input.value.length + 1, 12, 90);
    };
    fit();
    input.oninput = (event) => {
      this.#texts[row][column] = input.value.replaceAll('\t', ' ');
      fit();
      const [rows, columns] = this.#size();
      const hasGrown = rows > this.#texts.length || columns > this.#texts[0].length;
      if (hasGrown && !(event as InputEvent).isComposing) this.#draw();
      else this.#onChange(this.script);
    };
    input.onpaste = (event) => {
      const text = event.clipboardData?.getData('text/plain') ?? '';
      if (!/[\t\r\n]/.test(text)) return;
      event.preventDefault();
      this.#paste(text, row, column);
    };
    input.onkeydown = (event) => {
      const step = { ArrowUp: -1, ArrowDown: 1, Enter: event.shiftKey ? -1 : 1 }[event.key];
      if (!step || event.ctrlKey || event.metaKey || event.isComposing) return;
      event.preventDefault();
      this.#input(cellName(row + step, column))?.focus();
    };
    return element('td', {}, input);
  }
}
