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

let running: AbortController | undefined;

function showBusy(busy: boolean): void {
  bar.hidden = !busy;
  byId('cancel').hidden = !busy;
  // This keeps a screen reader from reading out every step of the progress.
  status.ariaBusy = String(busy);
  for (const button of document.querySelectorAll<HTMLElement>('.starts')) setUsable(button, !busy);
}

function report(text: string, fraction?: number): void {
  status.textContent = text;
  if (fraction === undefined) bar.removeAttribute('value');
  else bar.value = fraction;
}

export function cancel(): void {
  running?.abort();
}

/** Whether work may start. If not, it says why. */
export function isFree(): boolean {
  if (running) showError('Something is still running. Wait for it or cancel it, then try again.');
  return !running;
}

/** `work` resolves to the words for its outcome. */
export async function perform(label: string, work: (activity: Activity) => Promise<string>): Promise<void> {
  if (!isFree()) return;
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
    else showError(error);
  } finally {
    running = undefined;
    showBusy(false);
  }
}
