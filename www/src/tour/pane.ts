// Runs each technique on and off, and shows what was measured.

import type { Database } from 'quern';
import { ensureSample } from '../data/samples';
import { type Activity, perform } from '../page/activity';
import { byId, element, note, shareBar } from '../page/dom';
import { counted, formatDuration, formatValue } from '../page/format';
import { type Run, STEPS, type Step } from './steps';

/** Of these runs, the first few only warm the cache and the compiler. */
const [WARM_UPS, RUNS] = [2, 5];

interface Measured extends Run {
  ms: number;
}

/** The median run with the technique on, and with it off. They take turns, so that a busy moment falls on both. */
async function measure(db: Database, step: Step, signal: AbortSignal): Promise<Measured[]> {
  const runs: Measured[][] = [[], []];
  for (let round = 0; round < WARM_UPS + RUNS; round++) {
    for (const [side, isOn] of [true, false].entries()) {
      const started = performance.now();
      const run = await step.run(db, isOn, signal);
      if (round >= WARM_UPS) runs[side].push({ ...run, ms: performance.now() - started });
    }
  }
  return runs.map((own) => own.sort((a, b) => a.ms - b.ms)[RUNS >> 1]);
}

const answerOf = ({ results }: Measured): string => results.flatMap((result) => result.rows().map(formatValue)).join();

function describe([on, off]: Measured[]): HTMLElement[] {
  const line = (label: string, { ms, work }: Measured) => {
    return element(
      'tr',
      {},
      element('th', { scope: 'row' }, label),
      element('td', { className: 'number' }, formatDuration(ms)),
      element('td', {}, shareBar(ms / Math.max(on.ms, off.ms))),
      element('td', {}, work),
    );
  };
  const rows = on.results.reduce((sum, { numRows }) => sum + numRows, 0);
  const verdict =
    answerOf(on) === answerOf(off) ? `the same ${counted(rows, 'row')}` : 'different rows, which is a fault';
  return [
    element('table', {}, element('tbody', {}, line('On', on), line('Off', off))),
    element(
      'p',
      {},
      element('b', {}, `${(off.ms / Math.max(on.ms, 0.1)).toFixed(1)} times as fast`),
      `, and ${verdict}.`,
    ),
  ];
}

export function startTour(db: Database): void {
  const cards = STEPS.map((step) => {
    const outcome = element('div', { className: 'outcome', ariaLive: 'polite' });
    const run = async (activity: Activity) => {
      const obstacle = step.obstacle?.(db);
      if (obstacle) return outcome.replaceChildren(note(obstacle));
      for (const table of step.tables) await ensureSample(db, table, activity);
      activity.report(`Measuring: ${step.title}`);
      outcome.replaceChildren(...describe(await measure(db, step, activity.signal)));
    };
    const button = element(
      'button',
      { type: 'button', className: 'small starts', ariaLabel: `Measure: ${step.title}` },
      'Measure',
    );
    button.onclick = () => perform('Measuring…', (activity) => run(activity).then(() => `Measured: ${step.title}`));
    const head = element('div', { className: 'bar' }, element('h2', {}, step.title), button);
    return {
      run,
      root: element('li', {}, head, note(step.explanation), element('pre', {}, step.sql.join(';\n')), outcome),
    };
  });
  byId('steps').replaceChildren(...cards.map(({ root }) => root));
  byId('run-tour').onclick = () =>
    perform('Measuring…', async (activity) => {
      for (const { run } of cards) await run(activity);
      return `Measured ${cards.length} techniques`;
    });
}
