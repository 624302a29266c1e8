// Tabs closed and crashed in mid-write, while another reads and writes.

import { killTabs } from '../../tests/support/kills.mjs';
import { QUERN } from '../engines/modes.mjs';
import { count, target } from '../report.mjs';

const KILLS = 200;
const WORK = `${KILLS} kills`;
const MODULES = { quern: '/quern/index.js', ledger: '/scenarios/ledger.mjs' };

export async function measure(lab) {
  for (const mode of lab.chosen([QUERN])) {
    await lab.results.attempt(WORK, async () => {
      const acknowledged = await killTabs(lab.browser.context, lab.url(mode, '/page/'), MODULES, KILLS);
      lab.results.set(WORK, mode, { acknowledged });
    });
  }
}

export function report(results) {
  const outcome = (writes) => (writes ? `0 of ${count(writes)} appends` : '-');
  const { acknowledged } = results.get(WORK, QUERN) ?? {};
  return {
    targets: [target(`Writes lost or torn in ${KILLS} killed tabs`, '0', acknowledged, outcome, true)],
    details: '',
  };
}
