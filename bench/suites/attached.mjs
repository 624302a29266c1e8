// Orders with their details attached, against the same rows in two tables without an order.

import { variant } from '../data/keyed.mjs';
import { prepareTable, withCompanions } from '../data/tables.mjs';
import { QUERN } from '../engines/modes.mjs';
import { salesByRegion } from '../queries/joins.mjs';
import { markdown, section, speedTarget, warmAndFirst } from '../report.mjs';
import { measureQueries, workOf } from '../timing.mjs';

const answersAs = salesByRegion('orders', 'details');
const ATTACHED = { name: 'attached', sql: salesByRegion('orders', 'orders.details'), answersAs };
const SHUFFLED = { name: 'shuffled', sql: salesByRegion('shuffled_orders', 'shuffled_details'), answersAs };

export const covers = (name) => name === 'details';

export async function measure(lab, [details]) {
  const orders = await prepareTable('orders', lab.options.rows, lab.options.cache);
  const family = variant(details, 'attached', { parent: 'orders' });
  const shuffled = await withCompanions(details, ['shuffled_orders', 'shuffled_details'], lab.options);
  for (const mode of lab.chosen([QUERN])) {
    await lab.store(mode, { ...orders, database: family.database, key: ['oid'] });
    await measureQueries(lab, mode, family, [ATTACHED]);
    await measureQueries(lab, mode, shuffled, [SHUFFLED]);
  }
}

export function report(results, [details]) {
  const [attached, shuffled] = [ATTACHED, SHUFFLED].map((query) => results.get(workOf(details, query), QUERN));
  return {
    targets: [speedTarget('Attached rows, against a join of unordered tables', 2, shuffled?.warm / attached?.warm)],
    details: section(
      'Attached tables',
      markdown(['attached, ms', 'unordered, ms'], [[attached, shuffled].map(warmAndFirst)], 0),
    ),
  };
}
