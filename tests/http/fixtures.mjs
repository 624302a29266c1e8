// Table files to serve, each with the answers that it must give, worked out here from its rows.

import { open } from 'quern';
import { makeRand } from '../../bench/data/random.mjs';

const ROWS = 200_000;

/** Reads two narrow columns. */
export const FILTERED =
  'select kind, count(*) as n, sum(amount) as total from t where amount < 500 group by 1 order by 1';
/** Reads the wide column, which makes up most of the file, and which `FILTERED` leaves alone. */
export const WIDE = "select count(*) as n, min(note) as least from t where note like '%ab%'";

/** Files of different seeds have the same shape and other values. */
export async function makeFile(seed) {
  const rand = makeRand(seed);
  const word = () => (2 ** 32 + rand(2 ** 32)).toString(36);
  const rows = Array.from({ length: ROWS }, (_, id) => ({
    id,
    kind: rand(5),
    amount: rand(1000),
    note: word() + word() + word() + word(),
    rank: rand(1000),
  }));

  const db = await open({ storage: 'memory' });
  await db.import('t', rows);
  const bytes = Buffer.from(await new Response(await db.export('t', { format: 'qtx' })).arrayBuffer());
  await db.close();

  const filtered = [0, 1, 2, 3, 4].map((kind) => {
    const kept = rows.filter((row) => row.kind === kind && row.amount < 500);
    return { kind, n: kept.length, total: kept.reduce((sum, row) => sum + row.amount, 0) };
  });
  const notes = rows.map(({ note }) => note).filter((note) => note.includes('ab'));
  return { bytes, answers: { [FILTERED]: filtered, [WIDE]: [{ n: notes.length, least: notes.sort()[0] }] } };
}
