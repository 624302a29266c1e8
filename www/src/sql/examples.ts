import type { Description } from 'quern';
import { typed } from './editor';

export interface Example {
  label: string;
  sql: string;
}

const FLIGHT_COLUMNS = [
  'carrier',
  'origin',
  'dest',
  'hour',
  'dep_time',
  'dep_delay',
  'arr_delay',
  'distance',
  'tailnum',
];

/** Queries to start from: about the sample if `table` is that, else ones that suit any table. */
export function examplesFor({ name, columns }: Description): Example[] {
  const table = typed(name);
  const all = { label: 'All rows', sql: `select * from ${table}` };
  if (FLIGHT_COLUMNS.every((wanted) => columns.some((column) => column.name === wanted))) {
    return [...flightExamples(table), all];
  }
  const column = columns.find(({ type }) => type === 'text') ?? columns[0];
  return [
    { label: 'First rows', sql: `select * from ${table} limit 100` },
    { label: 'Count', sql: `select count(*) as total from ${table}` },
    {
      label: `Commonest ${column.name}`,
      sql: `select ${typed(column.name)}, count(*)\nfrom ${table}\ngroup by 1\norder by 2 desc\nlimit 20`,
    },
    all,
  ];
}

function flightExamples(table: string): Example[] {
  return [
    {
      label: 'Delays by airline',
      sql: `select carrier, count(*) as flights, count(distinct tailnum) as planes,
       round(avg(arr_delay), 1) as mean_delay, max(arr_delay) as worst_delay
from ${table}
group by carrier
order by mean_delay desc`,
    },
    {
      label: 'Best hour to leave',
      sql: `select hour, round(avg(dep_delay), 1) as mean_delay,
       count(*) filter (where dep_time is null) as cancelled
from ${table}
group by hour
having count(*) > 1000
order by mean_delay`,
    },
    {
      label: 'Busiest routes',
      sql: `select origin, dest, count(*) as flights, max(distance) as miles
from ${table}
group by all
order by flights desc
limit 20`,
    },
    {
      label: 'Worst delays',
      sql: `select *
from ${table}
where dest in ('LAX', 'SFO') and dep_delay > 240
order by dep_delay desc`,
    },
  ];
}
