from kinds where id in (0, 1, 77, 99, 1499, 1500, 8191, 8192, 8999) and blocks is null or id = 2;
select count(*), sum(constant), sum(packed), sum(rising), sum(wrapping), sum(runs), sum(listed), sum(few_nulls),
  sum(many_nulls), count(nothing), max(tenths), max(doubles), sum(narrow), sum(wide), count(distinct dictionary),
  max(symbols), sum(length(blocks)), max(day), max(moment) from kinds;
select count(*), sum(id), sum(total), count(added) from orders;
from orders where total between 0 and 2 order by id;
select count(*), sum(id) from orders where note = 'Größe 5';
select count(*), sum(id) from orders where note ilike '%ÖßE 11%';
select count(*), sum(id) from orders where total > 140 and note like 'G%' and id < 1190;
select note, sum(qty) from orders.lines where id < 30 group by note order by note;
select year(day), count(*), sum(id) from days group by 1 order by 1;
from days where id in (99, 100, 101, 299) order by id;
from records where id in (0, 151, 299);
select count(*), sum(id), sum(total) from exported where note like '%e 1%';
select count(*), sum(qty), sum(total) from exported.lines;
