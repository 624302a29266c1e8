import { makeRand, range } from '../data/random.mjs';

export const countsByCity = {
  name: 'counts-by-city',
  sql: `select city, count(*) filter (where sex = 'Male') as male, count(*) filter (where sex = 'Female') as female
        from employee where level = 'one' and height < 180 group by city`,
};

export const levelAndCity = {
  name: 'level-and-city',
  sql: `select * from employee where level = 'two' and city = 'Reno'`,
};

export const employee = [
  levelAndCity,
  { name: 'salary-and-like', sql: `select * from employee where salary < 10010 and name like '%d%'` },
  countsByCity,
  {
    name: '100-ids',
    sql(run, rows) {
      const rand = makeRand(100 + run);
      return `select * from employee where id in (${range(100, () => 1 + rand(rows))})`;
    },
  },
  { name: 'count', sql: 'select count(*) as n from employee' },
  {
    name: 'pay-by-birth-month',
    sql: `select year(birthday) as y, month(birthday) as m, sum(salary)::bigint as pay from employee group by y, m`,
  },
  { name: 'top-names', sql: 'select name, count(*) as n from employee group by name order by n desc, name limit 10' },
  { name: 'top-100-rows', sql: 'select * from employee order by salary desc, id limit 100' },
  { name: 'full-sort', sql: 'select id, salary from employee order by salary, id' },
  { name: 'distinct-names', sql: 'select count(distinct name) as n from employee' },
  { name: 'distinct-cities', sql: 'select count(distinct city) as n from employee' },
  {
    name: 'three-filters',
    sql: [
      `select * from employee where salary < 10123 and level = 'nine'`,
      `select * from employee where level = 'two' and height = 183`,
      `select * from employee where city = 'Reno' and weight > 95`,
    ],
  },
];
