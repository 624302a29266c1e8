// Joins, under the name of their largest table.

export const salesByRegion = (orders, details) =>
  `select region, sum(qty * price)::bigint as sales from ${orders} join ${details} using (oid) group by region`;

export const JOINS = {
  details: { companions: ['orders'], queries: [{ name: 'sales-by-region', sql: salesByRegion('orders', 'details') }] },
  employee: {
    companions: ['cities'],
    queries: [
      {
        name: 'pay-by-state',
        sql: 'select state, sum(salary)::bigint as pay from employee join cities using (city) group by state',
      },
    ],
  },
  flights: {
    companions: ['planes', 'airports', 'weather'],
    queries: [
      {
        name: 'delay-by-maker',
        sql: `select manufacturer, count(*) as n, avg(arr_delay) as delay from flights join planes using (tailnum)
              group by manufacturer`,
      },
      {
        name: 'miles-by-time-zone',
        sql: `select tzone, count(*) as n, sum(distance)::bigint as miles from flights left join airports on dest = faa
              group by tzone`,
      },
      {
        name: 'delay-by-weather',
        sql: `select precip > 0 as wet, visib < 3 as foggy, count(*) as n, avg(dep_delay) as delay
              from flights join weather using (origin, time_hour) group by wet, foggy`,
      },
      {
        name: 'all-four-tables',
        sql: `select a.name, count(*) as n, sum(seats)::bigint as seats, avg(dep_delay) as delay
              from flights f join planes p on f.tailnum = p.tailnum join airports a on f.dest = a.faa
              join weather w on f.origin = w.origin and f.time_hour = w.time_hour
              where w.wind_speed > 15 and p.year < 2005 group by a.name`,
      },
    ],
  },
};
