export const sales = [
  { name: 'one-country-returns', sql: `select * from sales where country = 'Ísland' and returned and rating <= 2` },
  {
    name: 'one-week',
    sql: `select channel, count(*) as n, sum(price * quantity) as revenue from sales
          where ordered_at >= timestamp '2024-11-25' and ordered_at < timestamp '2024-12-02' group by channel`,
  },
  {
    name: 'revenue-by-month',
    sql: `select date_trunc('month', ordered_at) as m, sum(price * quantity * (1 - coalesce(discount, 0))) as revenue
          from sales where not returned group by m order by m`,
  },
  {
    name: 'country-and-channel',
    sql: `select country, channel, count(*) as n, avg(rating) as stars, avg(discount) as cut,
                 count(*) filter (where shipped_on is null) as unshipped
          from sales group by country, channel`,
  },
  {
    name: 'top-products',
    sql: `select product, sum(quantity)::bigint as units from sales group by product order by units desc, product limit 20`,
  },
  {
    name: 'top-customers',
    sql: `select customer, count(*) as n, sum(price * quantity) as spent, max(ordered_at) as latest
          from sales group by customer order by spent desc, customer limit 50`,
  },
  {
    name: 'customers-by-country',
    sql: 'select country, count(distinct customer) as customers from sales group by country',
  },
  {
    name: 'review-search',
    sql: `select rating, count(*) as n, avg(length(review)) as letters from sales
          where review ilike '%refund%' group by rating`,
  },
  {
    name: 'campaign-hours',
    sql: `select hour(ordered_at) as h, count(*) as n from sales
          where referrer like '%news.example/%' and product like '%crème%' group by h order by h`,
  },
  { name: 'riskiest-100-rows', sql: 'select * from sales order by fraud_score desc, id limit 100' },
  {
    name: 'price-histogram',
    sql: `select floor(price / 25) * 25 as band, count(*) as n, avg(fraud_score) as risk from sales
          where price between 5 and 500 group by band order by band`,
  },
  { name: 'full-sort', sql: 'select id, price from sales order by price desc, id' },
];
