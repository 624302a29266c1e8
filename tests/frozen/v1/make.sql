create table kinds as select
  i as id,
  7 as constant,
  i * 7919 % 1000 as packed,
  i * 3 + i % 2 as rising,
  i % 700 as wrapping,
  i // 1000 as runs,
  (i % 5) * (i % 5) * 1000003 + i % 5 as listed,
  case when i % 1500 > 0 then i % 3 = 0 end as few_nulls,
  case when i % 2 = 0 then i % 9 end as many_nulls,
  null::integer as nothing,
  case when i = 77 then 'nan'::double else (i % 300)::double / 100 end as tenths,
  case when i < 200 then sqrt(i) end as doubles,
  (i % 40 * 0.25)::decimal(9, 2) as narrow,
  case when i < 100 then i::decimal(38, 0) * 100000000000000000000 end as wide,
  'city ' || i * 13 % 50 as dictionary,
  case when i < 1500 then 'the quick brown ' || i * 7919 || ' föx' end as symbols,
  case when i < 40 then repeat('long text ' || i || ' ', 200) end as blocks,
  case when i < 3 then 'p' || i end as plain,
  case when i < 9 then ('b' || i)::blob end as bytes,
  date '2020-02-28' + (i % 3)::integer as day,
  time '12:00:01' as clock,
  timestamp '2021-01-01 00:00:00.5' + interval (i) second as moment,
  case when i < 3 then i::any end as anything
from n;
create table orders (id integer primary key, note text, spare integer, total double);
insert into orders select i * 2, 'Größe ' || i % 37, i, i / 4 from n where i < 600;
create index by_total on orders (total) include (note);
create index by_note on orders using hash (note);
create index in_note on orders using text (note);
create index large on orders (id) where total > 140 and note like 'G%';
create table orders.lines (id integer, line integer, qty integer, primary key (line));
insert into orders.lines select i // 3 * 2, i % 3, i from n where i < 900;
insert into orders values (5, 'late', 0, 0.5);
update orders set total = -1 where id % 100 = 0;
delete from orders where id between 10 and 20;
alter table orders drop column spare;
alter table orders add column added text;
create table days with (zone_by = 'year(day)', order_by = 'day') as
  select i as id, date '2019-12-01' + (i * 3)::integer as day from n where i < 300;
create index by_id on days (id);
delete from days where id = 100;
create table records (id integer primary key, a text, b double, c boolean) with (layout = 'row');
insert into records select i, 'r' || i, i / 8, i % 2 = 0 from n where i < 300;
drop table n;
