// Runs one piece of work at a time, with a progress bar, a way to cancel, and its outcome in the status line.

import { byId, setUsable } from './dom';
import { clearError, showError } from './errors';

export interface Activity {
  signal: AbortSignal;
  /** Says how the work is going. Without `fraction` the bar only shows that it is. */
  report(text: string, fraction?: number): void;
}

const bar = byId<HTMLProgressElement>('progress');
const status = byId('status');
const cancelButton = byId('cancel');
const startButtons = ['run', 'pick', 'sample'].map((id) => byId(id));

let running: AbortController | undefined;

function showBusy(busy: boolean): void {
  bar.hidden = !busy;
  // This keeps a screen reader from reading out every step of the progress.
  status.setAttribute('aria-busy', String(busy));
  setUsable(cancelButton, busy);
  for (const button of startButtons) setUsable(button, !busy);
}

function report(text: string, fraction?: number): void {
  status.textContent = text;
  if (fraction === undefined) bar.removeAttribute('value');
  else bar.value = fraction;
}

export function cancel(): void {
  running?.abort();
}

/** `work` resolves to the words for its outcome. An error is shown against `sql`, if given. */
export async function perform(
  label: string,
  work: (activity: Activity) => Promise<string>,
  sql?: string,
): Promise<void> {
  if (running) return showError('Something is still running. Wait for it or cancel it, then try again.');
  running = new AbortController();
  const { signal } = running;
  clearError();
  showBusy(true);
  report(label);
  try {
    const outcome = await work({ signal, report });
    clearError();
    report(outcome);
  } catch (error) {
    report(signal.aborted ? 'Cancelled' : 'Failed');
    if (signal.aborted) clearError();
    else showError(error, sql);
  } finally {
    running = undefined;
    showBusy(false);
  }
}
