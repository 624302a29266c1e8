import { QuernError } from 'quern';
import { byId, element } from './dom';

/** How much of a long line is shown on each side of the fault. */
const CONTEXT = 80;

const box = byId('error');

export function clearError(): void {
  box.replaceChildren();
}

/** Shows an error with its place. If it came from running `sql`, the line at fault is quoted. */
export function showError(error: unknown, sql?: string): void {
  box.replaceChildren(error instanceof Error ? error.message : String(error));
  if (!(error instanceof QuernError) || error.line === undefined) return;

  const place = [error.file, `line ${error.line}`, error.column && `column ${error.column}`];
  box.append(element('p', {}, `At ${place.filter(Boolean).join(', ')}`));
  const line = sql?.split('\n')[error.line - 1];
  if (line !== undefined && !error.file) box.append(excerpt(line, error.column ?? 1));
}

function excerpt(line: string, column: number): HTMLElement {
  // Columns count characters, not UTF-16 units.
  const characters = [...line];
  const before = characters.slice(0, column - 1).slice(-CONTEXT);
  const rest = characters.slice(column - 1, column - 1 + CONTEXT).join('');
  const word = /^(?:[\p{L}\p{N}_]+|.)/u.exec(rest)?.[0] ?? '';
  return element('pre', {}, before.join(''), element('mark', {}, word || '\u00a0'), rest.slice(word.length));
}
