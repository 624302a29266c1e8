// Two years of an online shop's order lines, with what the uniform tables lack: skew, nulls, floats,
// timestamps that are only roughly in order, and long, quoted and non-ASCII text with line breaks.

import { clockTimes, DAY_SECONDS, dates, makeRand, pick, range, skewed, uniform, words } from './random.mjs';

const DAYS = 731;
const CUSTOMERS = 800_000;
const COUNTRIES = (
  'United States|Deutschland|日本|United Kingdom|France|España|中国|Brasil|México|Türkiye|대한민국|Italia|Österreich|' +
  "Polska|भारत|Україна|Ελλάδα|Việt Nam|مصر|Česko|Sverige|ไทย|Côte d'Ivoire|Ísland|Congo, Republic of the"
).split('|');
const CHANNELS = ['web', 'app', 'marketplace', 'store', 'phone', 'partner'];
const GOODS = '27" monitor|crème brûlée torch|desk lamp|USB-C cable|Kühlbox|急須|rain jacket|piñata|notebook'.split(
  '|',
);
const COLOURS = ['black', 'white', 'grün', 'écru', 'navy', '赤'];
const BRANDS = words(5, 400, ['x', 'tek', 'ora', 'ify']);
const SITES = words(6, 3000, ['news', 'blog', 'shop', 'mail']).map((site) => site.toLowerCase());
const VOCABULARY = [
  ...'the and it was very not good but arrived quality price, great. late works delivery again would size'.split(' '),
  ...'très schön größer rápido 很好 配送が早い отлично 👍 "perfect" broken refund Refund REFUND déçu\n'.split(' '),
  ...words(7, 5000, ['ing', 'ed', 'ly', 's']).map((word) => word.toLowerCase()),
];

const quoted = (text) => (/[",\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);

function catalogue() {
  const rand = makeRand(8);
  return range(30_000, (i) => ({
    name: quoted(`${pick(rand, BRANDS)} ${pick(rand, GOODS)}, ${pick(rand, COLOURS)} (${1000 + i})`),
    cents: 200 * 500 ** (uniform(rand) * uniform(rand)),
  }));
}

export const sales = {
  rows: 3_000_000,
  columns: {
    id: 'integer',
    ordered_at: 'timestamp',
    customer: 'bigint',
    country: 'text',
    channel: 'text',
    product: 'text',
    quantity: 'integer',
    price: 'double',
    discount: 'double',
    fraud_score: 'double',
    shipped_on: 'date',
    returned: 'boolean',
    rating: 'integer',
    referrer: 'text',
    review: 'text',
  },
  lines(rand, rows) {
    const days = dates('2023-01-01', DAYS + 40);
    const clock = clockTimes();
    const products = catalogue();
    const countries = COUNTRIES.map(quoted);
    const sometimes = (percent, make) => (rand(100) < percent ? make() : '');
    const word = () => VOCABULARY[skewed(rand, VOCABULARY.length)];
    const referrer = () =>
      `https://www.${SITES[skewed(rand, SITES.length)]}.example/articles/${skewed(rand, 5000)}` +
      `?utm_campaign=${pick(rand, BRANDS)}&click=${rand(2 ** 32).toString(16)}`;
    let id = 100_000;
    return (n) => {
      id += 1 + skewed(rand, 4);
      // Trade grows over time, and an order is logged up to an hour out of turn.
      const second = Math.floor((n / rows) ** 0.8 * (DAYS * DAY_SECONDS - 3600)) + rand(3600);
      const day = Math.floor(second / DAY_SECONDS);
      const customer = rand(2) ? skewed(rand, CUSTOMERS) : rand(CUSTOMERS);
      const product = products[skewed(rand, products.length)];
      const rating = sometimes(25, () => 5 - skewed(rand, 5));
      return [
        id,
        `${days[day]} ${clock[second % DAY_SECONDS]}`,
        7_000_000_000 + (Math.imul(customer, 0x9e3779b1) >>> 0),
        sometimes(98, () => countries[skewed(rand, countries.length)]),
        CHANNELS[skewed(rand, CHANNELS.length)],
        product.name,
        rand(1000) ? 1 + skewed(rand, 6) : rand(5000),
        ((product.cents * (90 + rand(21))) / 10_000).toFixed(2),
        sometimes(30, () => (5 + 5 * skewed(rand, 10)) / 100),
        uniform(rand) ** 4,
        sometimes(93, () => days[day + skewed(rand, 30)]),
        rand(100) < 4,
        rating,
        sometimes(45, referrer),
        rating &&
          sometimes(40, () =>
            quoted(
              range(4 + skewed(rand, 300), word)
                .join(' ')
                .trim(),
            ),
          ),
      ].join(',');
    };
  },
};
