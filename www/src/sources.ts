// The ways in for data: the file picker, a drop, and the sample.

import { byId } from './dom';

/** Calls `take` with the files that the user picks or drops. */
export function onFiles(take: (files: File[]) => void): void {
  const input = byId<HTMLInputElement>('files');
  input.onchange = () => {
    const files = [...(input.files ?? [])];
    // Otherwise picking the same file again would not be a change.
    input.value = '';
    if (files.length > 0) take(files);
  };

  const holdsFiles = (event: DragEvent) => event.dataTransfer?.types.includes('Files') ?? false;
  const showTarget = (shown: boolean) => document.body.classList.toggle('dropping', shown);
  document.ondragover = (event) => {
    if (showTarget(holdsFiles(event))) event.preventDefault();
  };
  document.ondragleave = () => showTarget(false);
  document.ondrop = (event) => {
    showTarget(false);
    if (!holdsFiles(event)) return;
    event.preventDefault();
    take([...(event.dataTransfer?.files ?? [])]);
  };
}

export async function fetchSample(signal: AbortSignal): Promise<File> {
  const response = await fetch('flights.csv.gz', { signal });
  if (!response.ok || !response.body) throw new Error(`${response.url} could not be fetched: HTTP ${response.status}.`);
  const csv = await new Response(response.body.pipeThrough(new DecompressionStream('gzip'))).blob();
  return new File([csv], 'flights.csv');
}

/** A name for a file's table that is easy to type and not among `taken`, so that an import never replaces anything. */
export function tableName(fileName: string, taken: string[]): string {
  const words = fileName
    .replace(/\.[^.]*$/, '')
    .toLowerCase()
    .match(/[\p{L}\p{M}\p{N}]+/gu);
  const stem = (words?.join('_') ?? 'data').replace(/^\d/, 't_$&');
  let name = stem;
  for (let copy = 2; taken.includes(name); copy++) name = `${stem}_${copy}`;
  return name;
}
