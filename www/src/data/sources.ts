// The ways in for the user's data: the file picker, a drop, and an address.

import { byId } from '../page/dom';

export type Origin = File | URL;

export const nameOf = (origin: Origin): string =>
  origin instanceof File ? origin.name : origin.pathname.split('/').at(-1) || origin.host;

/** Calls `take` with whatever the user picks, drops or types. */
export function onOrigins(take: (origins: Origin[]) => void): void {
  const input = byId<HTMLInputElement>('files');
  byId('pick').onclick = () => input.click();
  input.onchange = () => {
    const files = [...(input.files ?? [])];
    // Otherwise picking the same file again would not be a change.
    input.value = '';
    take(files);
  };

  byId('address').onsubmit = (event) => {
    event.preventDefault();
    take([new URL(byId<HTMLInputElement>('url').value)]);
  };

  const holdsFiles = (event: DragEvent) => event.dataTransfer?.types.includes('Files') ?? false;
  const showTarget = (shown: boolean) => document.body.classList.toggle('dropping', shown);
  document.ondragover = (event) => {
    if (showTarget(holdsFiles(event))) event.preventDefault();
  };
  document.ondragleave = () => showTarget(false);
  // In the capturing phase, or the editor would take a dropped file's text.
  const drop = (event: DragEvent) => {
    showTarget(false);
    if (!holdsFiles(event)) return;
    event.preventDefault();
    event.stopPropagation();
    take([...(event.dataTransfer?.files ?? [])]);
  };
  document.addEventListener('drop', drop, { capture: true });
}

/** A name for a file's table that is easy to type and not among `taken`. */
export function tableName(fileName: string, taken: string[]): string {
  const words = fileName
    .replace(/(\.[^.]*)?\.gz$|\.[^.]*$/i, '')
    .toLowerCase()
    .match(/[\p{L}\p{M}\p{N}]+/gu);
  const stem = (words?.join('_') ?? 'data').replace(/^\d/, 't_$&');
  let name = stem;
  for (let copy = 2; taken.some((other) => other.toLowerCase() === name); copy++) name = `${stem}_${copy}`;
  return name;
}
