// The null count and the small histogram of each column.

import type { Column, Database, Description, Result } from 'quern';
import { countsOf } from '../page/bins';
import { formatValue, isNumeric, isTemporal, quoteName } from '../page/format';

export interface Profile {
  nulls: number;
  counts: number[];
  /** What the bars show, in words. */
  caption: string;
}

const BINS = 16;
/** Counting every value of a text column could take all the memory, so its bars are of this many rows. */
const SAMPLE_ROWS = 100_000;

/** The column as a number whose range can be cut into bins, if it has one. */
function measureOf({ name, type }: Column): string | undefined {
  const column = quoteName(name);
  if (type === 'double') return `case when isfinite(${column}) then ${column} end`;
  if (isNumeric(type)) return `${column}::double`;
  return isTemporal(type) ? `epoch(${column})` : undefined;
}

function boundsSql(table: string, column: Column): string {
  const [own, measure] = [quoteName(column.name), measureOf(column)];
  const bounded = column.type === 'double' ? measure : own;
  const bounds = measure ? `, min(${bounded}) as least, max(${bounded}) as most` : '';
  return `select count(*) - count(${own}) as nulls${bounds} from ${table}`;
}

async function histogram(ask: Ask, table: string, column: Column, bounds: Result): Promise<Omit<Profile, 'nulls'>> {
  const [own, measure] = [quoteName(column.name), measureOf(column)];
  if (measure) {
    const [{ least, most }] = bounds.rows({ decimals: 'string' });
    if (least === null) return { counts: [], caption: '' };
    const [epochs, unit] = [bounds.rows({ dates: 'epoch' })[0], isTemporal(column.type) ? 1000 : 1];
    const [low, high] = [Number(epochs.least) / unit, Number(epochs.most) / unit];
    // A few whole numbers get a bar each.
    const bins = column.type === 'integer' ? Math.min(BINS, high - low + 1) : BINS;
    const width = high / bins - low / bins || 1;
    const found = await ask(`select floor(${measure} / ? - ?) as bin, count(*) as n from ${table} group by 1`, [
      width,
      low / width,
    ]);
    return { counts: countsOf(found, bins).slice(0, -1), caption: `${formatValue(least)} to ${formatValue(most)}` };
  }
  if (!['text', 'boolean', 'time'].includes(column.type)) return { counts: [], caption: '' };
  const start = `(select ${own} as value from ${table} limit ${SAMPLE_ROWS})`;
  const sql = `select value, count(*) as n from ${start} where value is not null group by 1 order by 2 desc, 1 limit ${BINS}`;
  const rows = (await ask(sql, [])).rows<{ value: string; n: number }>();
  return { counts: rows.map(({ n }) => n), caption: rows.length > 0 ? `often ${formatValue(rows[0].value)}` : '' };
}

type Ask = (sql: string, params: number[]) => Promise<Result>;

export async function profile(
  db: Database,
  { name }: Description,
  column: Column,
  signal: AbortSignal,
): Promise<Profile> {
  const ask: Ask = (sql, params) => db.sql(sql, params, { signal });
  const bounds = await ask(boundsSql(quoteName(name), column), []);
  return { nulls: Number(bounds.column('nulls')[0]), ...(await histogram(ask, quoteName(name), column, bounds)) };
}
