export const flights = [
  { name: 'one-route', sql: `select * from flights where origin = 'JFK' and dest = 'SFO' and month = 7` },
  { name: 'late-like', sql: `select * from flights where dep_delay > 180 and tailnum like 'N5%'` },
  {
    name: 'delay-by-carrier',
    sql: `select carrier, count(*) as n, avg(dep_delay) as departure, avg(arr_delay) as arrival, max(arr_delay) as worst
          from flights group by carrier order by arrival desc`,
  },
  {
    name: 'cancelled-by-month',
    sql: `select origin, month, 100.0 * count(*) filter (where dep_time is null) / count(*) as percent
          from flights group by origin, month order by origin, month`,
  },
  {
    name: 'summer-days',
    sql: `select date_trunc('day', time_hour) as d, count(*) as n, avg(dep_delay) as delay from flights
          where time_hour >= timestamp '2013-06-01' and time_hour < timestamp '2013-09-01' group by d order by d`,
  },
  {
    name: 'delay-bands',
    sql: `select case when arr_delay is null then 'unknown' when arr_delay <= 0 then 'on time'
                      when arr_delay <= 60 then 'late' else 'very late' end as band, count(*) as n
          from flights group by band`,
  },
  {
    name: 'fastest-routes',
    sql: `select origin, dest, avg(distance / air_time * 60) as mph from flights
          group by origin, dest having count(*) >= 100 order by mph desc limit 20`,
  },
  {
    name: 'busiest-planes',
    sql: `select tailnum, count(*) as n, sum(distance)::bigint as miles from flights where tailnum is not null
          group by tailnum order by miles desc, tailnum limit 10`,
  },
  {
    name: 'worst-100-rows',
    sql: 'select * from flights order by arr_delay desc, time_hour, carrier, flight limit 100',
  },
  {
    name: 'full-sort',
    sql: 'select dep_delay, carrier, flight from flights order by dep_delay, carrier, flight',
  },
  {
    name: 'fleet-sizes',
    sql: `select carrier, count(distinct tailnum) as planes, count(distinct dest) as places
          from flights group by carrier`,
  },
  {
    name: 'west-coast',
    sql: `select count(*) as n, avg(dep_delay - arr_delay) as gained from flights
          where dest in ('LAX', 'SFO', 'SEA', 'PDX', 'SAN') and hour between 6 and 11`,
  },
];
