// The tables that the page can make for itself. Each is made once, and then kept like any other.

import type { Database } from 'quern';
import type { Activity } from '../page/activity';
import { counted, formatDuration } from '../page/format';
import { CALLS_SQL, RIDES_SQL, SHUFFLED_SQL } from './generated';
import { importTable } from './importing';

async function generate(db: Database, name: string, statements: string[], { signal, report }: Activity) {
  const started = performance.now();
  report(`Generating ${name}…`);
  const [rows] = (await db.sql(statements[0], [], { signal })).column(0);
  try {
    for (const statement of statements.slice(1)) await db.sql(statement, [], { signal });
  } catch (error) {
    // Left as it is, it would pass for finished.
    await db.table(name).drop();
    throw error;
  }
  return `Generated ${counted(Number(rows), 'row')} as ${name} in ${formatDuration(performance.now() - started)}.`;
}

const MAKERS = {
  nyc_flights: (db: Database, activity: Activity) =>
    importTable(db, 'nyc_flights', new URL('flights.csv.gz', document.baseURI), { nulls: ['NA'] }, activity),
  generated_rides: (db: Database, activity: Activity) => generate(db, 'generated_rides', [RIDES_SQL], activity),
  tour_calls: (db: Database, activity: Activity) => generate(db, 'tour_calls', CALLS_SQL, activity),
  tour_shuffled: (db: Database, activity: Activity) => generate(db, 'tour_shuffled', [SHUFFLED_SQL], activity),
};

export type Sample = keyof typeof MAKERS;

/** Makes the table unless it is there, and gives the words for the outcome. */
export async function ensureSample(db: Database, name: Sample, activity: Activity): Promise<string> {
  return (await db.tables()).includes(name) ? `${name} is ready.` : MAKERS[name](db, activity);
}
