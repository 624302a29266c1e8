// What is asked of logs, on enough rows to take the short cuts for calendar keys, labels, long lists and deep pages.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { askDuckDb, askQuern, difference } from './answers.mjs';
import { startEngines } from './engines.mjs';

const { quern, duckdb } = await startEngines();

/** The microseconds between rows, for spans of hours, of months and of centuries, each on both sides of 1970. */
const STEPS = [250_007, 90_000_011, 40_000_000_003];
const KEYS = [
  ...['year', 'quarter', 'month', 'week', 'day', 'dayofweek', 'hour', 'minute', 'second'].map((part) => `${part}(ts)`),
  ...['year', 'week', 'day', 'hour', 'minute'].map((unit) => `date_trunc('${unit}', ts)`),
  ...['7 minutes', '90 minutes', '1 day 3 hours', '2 months'].map((width) => `time_bucket(interval '${width}', ts)`),
  ...['%Y-%m', '%a %p', '%d %H:%M', 'none'].map((format) => `strftime(ts, '${format}')`),
  'ts::date',
  'dayname(ts), hour(ts)',
  'month(ts), label',
  'hour(ts) + id % 2',
  "case when hour(ts) < 12 then 'early' when id % 3 = 0 then null when id % 3 = 1 then 'early' else 'late' end",
  "case when id % 5 = 0 then 'fifth' when 10 // (id % 5) > 3 then 'low' end, ts::date",
];

for (const step of STEPS) {
  test(`calendar keys, with rows ${step} microseconds apart`, async () => {
    const create = `create or replace table logs as select range as id, 'text ' || (range * range % 150001) as label,
      case when range % 97 <> 0 then make_timestamp((range * 7919 % 150000 - 75000) * ${step}) end as ts from range(150000)`;
    await Promise.all([quern.sql(create), duckdb.run(create)]);
    const groupings = KEYS.map((key, at) => {
      const keys = key.split(/(?<=\)|end), (?!ts\))/).map((own, place) => `${own} as k${place}`);
      return `select ${keys}, count(*) as n, sum(id) as ids from logs where id % 7 = ${at % 7} group by all`;
    });
    const others = [
      'select count(*) as n, sum(id) as ids from logs where label in (select label from logs where id % 300 = 0)',
      `select id from logs where label not in ('', ${Array.from({ length: 40 }, (_, at) => `'text ${at}'`)}) and id < 50`,
      'select * from logs order by ts desc, id limit 20 offset 140000',
    ];
    for (const sql of [...groupings, ...others]) {
      const [ours, theirs] = [await askQuern(quern, sql), await askDuckDb(duckdb, sql)];
      assert.ok(ours.rows.length > 0, sql);
      assert.equal(difference(ours, theirs, sql.includes('order by')), undefined, sql);
    }
  });
}
