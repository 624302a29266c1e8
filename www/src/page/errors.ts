import { QuernError } from 'quern';
import { byId } from './dom';

/** An error's message, with its place unless the message has that. */
export function describeError(error: unknown): string {
  const message = error instanceof Error ? error.message : String(error);
  if (!(error instanceof QuernError) || error.line === undefined || /\bline \d/.test(message)) return message;
  const place = [error.file, `line ${error.line}`, error.column && `column ${error.column}`];
  return `${message} (${place.filter(Boolean).join(', ')})`;
}

export function clearError(): void {
  byId('error').replaceChildren();
}

export function showError(error: unknown): void {
  byId('error').replaceChildren(describeError(error));
}
