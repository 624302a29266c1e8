// Saves a result as a file.

import type { Database, ExportOptions, Result } from 'quern';
import type { Activity } from '../page/activity';
import { element } from '../page/dom';
import { formatBytes, quoteName } from '../page/format';

/** A browser has begun to read a download's address long before this. */
const KEEP_MS = 60_000;

type Format = NonNullable<ExportOptions['format']>;

/** A query is run again, so that its rows stream to the file. Any other result is lent to the engine as Arrow. */
export async function save(db: Database, what: string | Result, format: Format, activity: Activity): Promise<string> {
  if (typeof what === 'string') return saveQuery(db, what, format, activity);
  const name = `export_${crypto.getRandomValues(new Uint32Array(1))}`;
  await db.attach(name, what.toArrowIPC(), { signal: activity.signal });
  return saveQuery(db, `from ${quoteName(name)}`, format, activity).finally(() => db.detach(name));
}

async function saveQuery(db: Database, sql: string, format: Format, { signal, report }: Activity): Promise<string> {
  const onProgress = ({ bytes }: { bytes: number }) => report(`Exporting: ${formatBytes(bytes)}`);
  const parts: Blob[] = [];
  // A `Response` would gather them too, but puts an error of its own in place of the query's.
  await (await db.export({ sql }, { format, signal, onProgress })).pipeTo(
    new WritableStream({ write: (bytes) => void parts.push(new Blob([bytes])) }),
  );
  const file = new File(parts, `result.${format}`);
  const href = URL.createObjectURL(file);
  element('a', { href, download: file.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_MS);
  return `Saved ${file.name}, ${formatBytes(file.size)}`;
}
