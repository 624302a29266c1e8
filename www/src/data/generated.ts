// The SQL that makes up the dashboard's and the tour's rows.

/** A year of taxi rides: short trips are commonest, the fare follows the distance, and nights tip better. */
export const RIDES_SQL = `create table generated_rides as
select date '2026-01-01' + (id * 365 // 10000000) as day, hour, miles::decimal(4,1) as miles,
  (2 + miles * (1.6 + rush + 1.5 * random()))::integer as minutes,
  (3 + miles * (2.1 + rush * 0.6 + random()) + 4 * random())::decimal(6,2) as fare,
  case when random() < 0.2 then 0 else (8 + abs(hour - 12) * 0.6 + 9 * random() + 9 * random())::integer end as tip_percent
from (
  select id, hour, case when hour in (7, 8, 9, 16, 17, 18) then 1.2e0 else 0e0 end as rush,
    least(60, 0.3 - ln((1 - random()) * (1 - random())) * case when hour < 6 then 3 else 1.7e0 end) as miles
  from (select range as id, floor(3 + 13 * random() + 13 * random())::integer % 24 as hour from range(10000000))
)`;

/** Calls in order of time, with one index of each kind. The rows are the same every time, so the tour can name some. */
export const CALLS_SQL = [
  `create table tour_calls with (order_by = 'started') as
select epoch_ms(1767225600000 + range * 15000) as started,
  'C-' || hex(mixed) as reference,
  mixed % 1000003 as account,
  mixed // 7 % 3600 as seconds,
  'office ' || (mixed // 11 % 400) as office,
  'ticket ' || hex(mixed * 48271 % 2147483647) || ' closed' as remark
from (select range, range * range % 2147483647 * 16807 % 2147483647 as mixed from range(2000000))`,
  'create index by_account on tour_calls using sorted (account)',
  'create index by_reference on tour_calls using hash (reference)',
  'create index in_remark on tour_calls using text (remark)',
];

export const SHUFFLED_SQL = 'create table tour_shuffled as select started, seconds from tour_calls order by account';
