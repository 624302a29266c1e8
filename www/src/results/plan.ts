// A query's plan, with each step's rows and time, and the pages that its scans skip.

import type { Database, Stats } from 'quern';
import { element, note, shareBar, styled } from '../page/dom';
import { counted, formatBytes, formatCount, formatDuration } from '../page/format';

const STEP = /^( *)(.*?)(?: \(rows: (\d+), ms: ([\d.]+)\))?$/;
const SKIPS = /^Skips (\d+) of (\d+) pages$/;

export async function planOf(db: Database, sql: string, stats: Stats, signal: AbortSignal): Promise<HTMLElement> {
  // Unlike `sql`, `batch` refuses whatever would write.
  const [explained] = await db.batch([`explain analyze ${sql}`], { signal });
  const steps = String(explained.column(0)[0])
    .split('\n')
    .map((line) => STEP.exec(line) ?? []);
  const longest = Math.max(...steps.map(([, , , , ms]) => Number(ms ?? 0)));
  const rows = steps.map(([, indent = '', text = '', rows, ms]) => {
    const skips = SKIPS.exec(text);
    const [skipped, pages] = [Number(skips?.[1]), Number(skips?.[2])];
    const words = skips ? `Skips ${formatCount(skipped)} of ${counted(pages, 'page')}` : text;
    return element(
      'tr',
      { className: ms ? '' : 'remark' },
      styled(element('td', {}, words), { paddingLeft: `${0.6 + indent.length * 0.5}rem` }),
      element('td', { className: 'number' }, rows && formatCount(Number(rows))),
      element('td', { className: 'number' }, ms && formatDuration(Number(ms))),
      element('td', {}, Boolean(ms) && shareBar(Number(ms) / longest)),
    );
  });
  const head = ['Step', 'Rows', 'Time', 'Share of the time'].map((name, at) =>
    element('th', { scope: 'col', className: at % 3 ? 'number' : '' }, name),
  );
  const spilled = stats.bytesSpilled ? `, and spilled ${formatBytes(stats.bytesSpilled)}` : '';
  const read = stats.bytesRead ? `read ${formatBytes(stats.bytesRead)}` : 'read nothing that was not in memory';
  return element(
    'div',
    { className: 'plan', tabIndex: 0, role: 'group', ariaLabel: 'Plan' },
    note(
      `The query took ${formatDuration(stats.ms)}, looked at ${counted(stats.rowsScanned, 'row')} and ${read}${spilled}. ` +
        'Each step below was timed again by itself, with the steps under it.',
    ),
    element('table', {}, element('thead', {}, element('tr', {}, ...head)), element('tbody', {}, ...rows)),
  );
}
