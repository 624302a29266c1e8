// Takes files from their preview to a table.

import type { Database, ImportOptions, Source } from 'quern';
import { type Activity, isFree, perform } from '../page/activity';
import { isDialogOpen } from '../page/dom';
import { describeError } from '../page/errors';
import { counted, formatDuration } from '../page/format';
import { type Decision, describeSkipped, preview } from './preview';
import { nameOf, type Origin, tableName } from './sources';

/** Imports with progress, and gives the words for the outcome. It never replaces a table. */
export async function importTable(
  db: Database,
  name: string,
  source: Source,
  options: ImportOptions,
  { signal, report }: Activity,
): Promise<string> {
  const started = performance.now();
  const { rows, skipped } = await db.import(name, source, {
    ...options,
    signal,
    onProgress: ({ bytes, totalBytes, rows }) =>
      report(`Importing ${name}: ${counted(rows, 'row')}`, totalBytes ? bytes / totalBytes : undefined),
  });
  const took = formatDuration(performance.now() - started);
  return `Imported ${counted(rows, 'row')} as ${name} in ${took}. ${describeSkipped(skipped)}`.trim();
}

async function carryOut(db: Database, origin: Origin, decision: Decision, activity: Activity): Promise<string> {
  const { name, options, inPlace } = decision;
  if (!inPlace) return importTable(db, name, origin, options, activity);
  const { rows } = await db.attach(name, origin, { types: options.types, signal: activity.signal });
  return `Reading ${counted(rows, 'row')} in place as ${name}, until the page is closed.`;
}

/** Previews each in turn. `explore` shows a table that has come in. */
export async function bringIn(
  db: Database,
  origins: Origin[],
  explore: (name: string) => Promise<void>,
): Promise<void> {
  for (const origin of origins) {
    // A file can be dropped even while another's preview is open.
    if (!isFree() || isDialogOpen()) return;
    // Quern's own files have nothing to infer, and are only ever read in place.
    const inPlace = /\.qtx$/i.test(nameOf(origin));
    const first: Decision = { name: tableName(nameOf(origin), await db.tables()), options: {}, inPlace };
    let decision = inPlace ? first : await preview(db, origin, first);
    while (decision) {
      const tried: Decision = decision;
      let failure: string | undefined;
      await perform(`Reading ${nameOf(origin)}…`, async (activity) => {
        const outcome = await carryOut(db, origin, tried, activity).catch((error) => {
          if (!activity.signal.aborted && !inPlace) failure = describeError(error);
          throw error;
        });
        await explore(tried.name);
        return outcome;
      });
      // A fault past the first rows brings the preview back, where its remedy is.
      decision = failure ? await preview(db, origin, tried, failure) : undefined;
    }
  }
}
