// Each technique of the tour, and how to run its query with and without it.

import type { Database, QueryOptions, Result } from 'quern';
import type { Sample } from '../data/samples';
import { counted, formatBytes } from '../page/format';

export interface Step {
  title: string;
  explanation: string;
  sql: string[];
  tables: Sample[];
  /** Why this page cannot show it, if so. */
  obstacle?(db: Database): string | undefined;
  run(db: Database, isOn: boolean, signal: AbortSignal): Promise<Run>;
}

export interface Run {
  results: Result[];
  /** What it took besides time, in words. */
  work?: string;
}

async function query(db: Database, sql: string, options: QueryOptions): Promise<Run> {
  const result = await db.sql(sql, [], options);
  return { results: [result], work: `${counted(result.stats.rowsScanned, 'row')} seen` };
}

/** A step whose technique is switched off by query options. */
function switched(off: QueryOptions, title: string, explanation: string, sql: string): Step {
  const run: Step['run'] = (db, isOn, signal) => query(db, sql, { signal, ...(!isOn && off) });
  return { title, explanation, sql: [sql], tables: ['tour_calls'], run };
}

const ONE_HOUR =
  "select count(*), sum(seconds) from tour_calls\nwhere started between\n  '2026-06-01 09:00' and '2026-06-01 10:00'";
const FILTERED = "from tour_calls where remark like '%7F%' and seconds > 60";
const REPORTS = [
  `select count(*), avg(seconds) ${FILTERED}`,
  `select office, count(*) ${FILTERED} group by 1 order by 2 desc, 1 limit 5`,
  `select seconds // 600, count(*) ${FILTERED} group by 1 order by 1`,
  `select min(started), max(started) ${FILTERED}`,
];
const LOOK_UP = "select month, day, origin, dest, arr_delay from tour_remote where tailnum = 'N14228' order by all";

export const STEPS: Step[] = [
  {
    title: 'Order',
    explanation:
      'The calls are stored in order of time, and each page records its least and greatest value, so a query for one hour passes over nearly all of them. Off, it reads a shuffled copy.',
    sql: [ONE_HOUR],
    tables: ['tour_calls', 'tour_shuffled'],
    run: (db, isOn, signal) => query(db, isOn ? ONE_HOUR : ONE_HOUR.replace('tour_calls', 'tour_shuffled'), { signal }),
  },
  switched(
    { indexes: false },
    'A sorted index',
    'Accounts are scattered through the table, so no page can be ruled out. An index keeps them in order, each with the place of its row.',
    'select * from tour_calls where account between 500000 and 500002 order by started',
  ),
  switched(
    { indexes: false },
    'A hash index',
    'For exact matches of long values, this index stores only their hashes.',
    "select * from tour_calls where reference = 'C-12085214'",
  ),
  switched(
    { indexes: false },
    'A text index',
    'This one lists the rows that hold each run of three characters, so it finds text in the middle of a value.',
    "select * from tour_calls where remark like '%5EED%' order by started",
  ),
  {
    ...switched(
      { threads: false },
      'Parallel scans',
      'Each thread takes a share of the pages and groups them by itself.',
      'select office, count(distinct account) as accounts from tour_calls\ngroup by 1 order by 2 desc, 1 limit 10',
    ),
    obstacle: ({ info }) =>
      info.threads > 1
        ? undefined
        : 'This page has one thread. More need several cores, and a host that sends the headers for cross-origin isolation.',
  },
  {
    title: 'One pass for many results',
    explanation: 'A batch of queries goes through the table together, and a filter that they share is tested once.',
    sql: REPORTS,
    tables: ['tour_calls'],
    async run(db, isOn, signal) {
      if (isOn) return { results: await db.batch(REPORTS, { signal }) };
      const results = [];
      for (const sql of REPORTS) results.push(await db.sql(sql, [], { signal }));
      return { results };
    },
  },
  {
    title: 'A remote look-up',
    explanation:
      "The flights lie in one file on this page's host, in order of the plane. A look-up fetches a few ranges of it. Off, the file is downloaded first.",
    sql: [LOOK_UP],
    tables: [],
    async run(db, isOn, signal) {
      const url = new URL('flights.qtx', document.baseURI);
      const source = isOn ? url : await (await fetch(url, { signal, cache: 'no-store' })).blob();
      const { bytes } = await db.attach('tour_remote', source, { signal });
      const result = await db.sql(LOOK_UP, [], { signal }).finally(() => db.detach('tour_remote'));
      return {
        results: [result],
        work: isOn ? `${formatBytes(result.stats.bytesRead)} for the query` : `all ${formatBytes(bytes)}`,
      };
    },
  },
];
