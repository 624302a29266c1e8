// Analytic queries. Those that make a value for every row sum it up, so that the time is not that of the result.

const named = (queries) => Object.entries(queries).map(([name, sql]) => ({ name, sql }));
const summed = (value, from) => `select count(v) n, sum(v) total from (select ${value} as v from ${from})`;

const sales = named({
  'running total by customer': summed('sum(quantity) over (partition by customer order by id)', 'sales'),
  'time since the last order': summed(
    "date_diff('second', lag(ordered_at) over (partition by customer order by ordered_at), ordered_at)",
    'sales',
  ),
  'moving average by country': summed('avg(price) over (partition by country order by id rows 99 preceding)', 'sales'),
  'rank of all prices': summed('rank() over (order by price desc)', 'sales'),
  'share of the product': summed('price / sum(price) over (partition by product)', 'sales'),
  'orders in the last day': summed(
    'count(*) over (partition by channel order by ordered_at range interval 1 day preceding)',
    'sales',
  ),
  'best three of each product': `select count(*) n, sum(id) ids from (select id from sales
    qualify row_number() over (partition by product order by fraud_score desc, id) <= 3)`,
  'quantiles by country':
    'select country, median(price) m, quantile_cont(fraud_score, 0.99) q from sales group by country',
  'median by customer': summed('median(price)', 'sales group by customer'),
  'deviation and correlation':
    'select channel, stddev(price) s, corr(price, fraud_score) c from sales group by channel',
  'latest product of each country': 'select country, arg_max(product, id) p from sales group by country',
  rollup: `select country, channel, year(ordered_at) y, count(*) n, sum(quantity) q from sales
    group by rollup(country, channel, y)`,
  cube: 'select channel, rating, returned, count(*) n, avg(price) p from sales group by cube(channel, rating, returned)',
  except: `select count(*) n from (select customer from sales where channel = 'web'
    except select customer from sales where channel = 'app')`,
  intersect: `select count(*) n from (select customer, country from sales where ordered_at < '2024-01-01'
    intersect select customer, country from sales where ordered_at >= '2024-01-01')`,
  "above the customer's mean": `select count(*) n from sales s
    where quantity > (select avg(quantity) from sales o where o.customer = s.customer)`,
  'never returned': `select count(*) n from sales s
    where not exists (from sales o where o.customer = s.customer and o.returned)`,
  'regexp match': "select count(*) n from sales where regexp_matches(referrer, 'articles/\\d{3}\\?.*click=[a-f]{2}')",
  'regexp extract': "select regexp_extract(referrer, '//www\\.([^/]+)/', 1) site, count(*) n from sales group by site",
  'regexp replace': summed("length(regexp_replace(review, '[aeiou]+', '-', 'g'))", 'sales'),
});

const accounts = named({
  'order of joining a team': summed('row_number() over (partition by team order by id)', 'accounts'),
  'deciles by country': summed('ntile(10) over (partition by country order by balance, id) * id', 'accounts'),
  'last known balance': summed('last_value(balance ignore nulls) over (partition by city order by id)', 'accounts'),
  'moving median': summed('median(balance) over (partition by plan order by id rows 50 preceding)', 'accounts'),
  'newest of each city': `select count(*) n, sum(id) ids from (select distinct on (city) id from accounts
    order by city, signed_up desc, id)`,
  'quantiles by city': summed('quantile_disc(balance, 0.9)', 'accounts group by city'),
  'grouping sets': `select country, plan, year(signed_up) y, grouping(country, plan, y) g, count(*) n from accounts
    group by grouping sets ((country, plan), (y), ())`,
  'union of names': `select count(*) n from (select name from accounts where plan = 'free' union select city from accounts)`,
  'not in': `select count(*) n from accounts
    where team not in (select team from accounts where plan = 'enterprise' and team is not null)`,
  'richest of the team': `select count(*) n from accounts a
    where balance = (select max(balance) from accounts o where o.team = a.team)`,
  'regexp on addresses':
    "select count(*) n from accounts where regexp_full_match(email, '[a-z]+\\.[a-z]+son\\..*mail\\.example')",
  'regexp on phones': "select regexp_extract(phone, '^\\+(\\d+) ', 1) code, count(*) n from accounts group by code",
});

export const ANALYTIC = { sales, accounts };
