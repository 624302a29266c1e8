// Dragging on the workbench's dashboard of ten million rows: in the page itself, and as queries beside DuckDB.

import { existsSync } from 'node:fs';
import { rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { DUCKDB_MODES, QUERN, QUERN_SINGLE } from '../engines/modes.mjs';
import { best, markdown, median, number, section, speedTarget, target } from '../report.mjs';
import { importSource, withWorkbench } from '../workbench.mjs';

const { BOARDS, queriesOf } = await importSource('dashboard/boards.ts');
const { RIDES_SQL } = await importSource('data/generated.ts');

const BOARD = BOARDS.find(({ table }) => table === 'generated_rides');
const COLUMNS = {
  day: 'date',
  hour: 'integer',
  miles: 'decimal(4,1)',
  minutes: 'integer',
  fare: 'decimal(6,2)',
  tip_percent: 'integer',
};
const [IN_PAGE, QUERIES] = ['dashboard, in the page', 'dashboard, the queries'];
const LIMIT_MS = 50;

/** On each chart in turn, a range is drawn from its second bin to past its middle. Some are left in place for the next. */
const DRAGS = BOARD.dimensions.map(({ bins }, chart) => ({
  chart,
  bins: Array.from({ length: Math.floor(0.6 * bins) }, (_, step) => step + 1),
  isKept: chart % 2 === 0,
}));

/** The queries that the page sends for each move. */
function moves() {
  const brushes = [];
  return DRAGS.flatMap(({ chart, bins, isKept }) => {
    const own = bins.map((bin) => {
      brushes[chart] = [bins[0], bin];
      return queriesOf(BOARD, brushes).filter((_, other) => other !== chart);
    });
    if (!isKept) brushes[chart] = undefined;
    return own;
  });
}

async function ridesTable(lab) {
  const [name, path] = [BOARD.table, join(lab.options.cache, 'rides.csv')];
  if (!existsSync(path)) {
    const db = await (await lab.importPackage()).open({ storage: 'memory' });
    await db.sql(RIDES_SQL);
    await writeFile(`${path}.part`, await db.export(name, { format: 'csv' }));
    await Promise.all([db.close(), rename(`${path}.part`, path)]);
  }
  return { name, database: name, rows: 10_000_000, path, columns: COLUMNS, types: COLUMNS };
}

/** From each pointer event to the end of the task that has put all the new charts in the page. */
async function dragInPage({ page, evaluate, finished }) {
  await page.getByRole('tab', { name: 'Dashboard' }).click();
  await page.getByRole('button', { name: BOARD.label }).click();
  await finished();
  await evaluate(() => {
    let moved;
    for (const type of ['pointerdown', 'pointermove'])
      addEventListener(type, ({ timeStamp }) => (moved = timeStamp), true);
    new PerformanceObserver(() => window.updated?.(performance.now() - moved)).observe({ type: 'measure' });
  });
  const spans = [];
  const timed = async (act) => {
    await evaluate(() => {
      window.update = new Promise((resolve) => (window.updated = resolve));
    });
    await act();
    return evaluate(() => window.update);
  };
  for (const { chart, bins, isKept } of DRAGS) {
    const { x, y, width } = await page.locator('.track').nth(chart).boundingBox();
    const moveTo = (bin) => page.mouse.move(x + ((bin + 0.5) * width) / BOARD.dimensions[chart].bins, y + 20);
    await moveTo(bins[0]);
    spans.push(await timed(() => page.mouse.down()));
    for (const bin of bins.slice(1)) spans.push(await timed(() => moveTo(bin)));
    await page.mouse.up();
    if (!isKept)
      await timed(() => page.getByRole('button', { name: `Clear ${BOARD.dimensions[chart].label}` }).click());
  }
  return spans;
}

export async function measure(lab) {
  const table = await ridesTable(lab);
  const keep = (work, mode, spans) => {
    lab.results.set(work, mode, { warm: median(spans), worst: Math.max(...spans), spans });
    console.error(`${work}, ${mode.name}: ${number(median(spans))} ms`);
  };
  for (const mode of lab.chosen([QUERN, QUERN_SINGLE, ...DUCKDB_MODES])) {
    const run = async ({ page, step }) => {
      const spans = [];
      await lab.profiled(mode, page, `${mode.name}-dashboard`, async () => {
        for (const sql of moves())
          spans.push(lab.verified(mode, table, sql, await step(mode.engine === 'quern' ? 'batch' : 'query', sql)).ms);
      });
      keep(QUERIES, mode, spans);
    };
    await lab.results.attempt(`${QUERIES}, ${mode.name}`, () => lab.withTable(mode, table, run));
  }
  for (const mode of lab.chosen([QUERN, QUERN_SINGLE])) {
    await lab.results.attempt(`${IN_PAGE}, ${mode.name}`, async () =>
      keep(IN_PAGE, mode, await withWorkbench(lab, mode, dragInPage)),
    );
  }
}

export function report(results) {
  const modes = [QUERN, QUERN_SINGLE, ...DUCKDB_MODES];
  const cell = (figure) => (figure ? `${number(figure.warm)} (${number(figure.worst)})` : '-');
  const row = (label, work) => [label, ...modes.map((mode) => cell(results.get(work, mode)))];
  const inPage = results.get(IN_PAGE, QUERN)?.warm;
  const ratio = best(DUCKDB_MODES.map((mode) => results.get(QUERIES, mode)?.warm)) / results.get(QUERIES, QUERN)?.warm;
  return {
    targets: [
      target(
        'A move on the dashboard, all charts updated, median ms',
        `under ${LIMIT_MS}`,
        inPage,
        number,
        inPage < LIMIT_MS,
      ),
      speedTarget('The same queries, against DuckDB', 5, ratio),
    ],
    details: section(
      'Dragging on the dashboard',
      `Milliseconds: the median of ${moves().length} moves, then the slowest.`,
      markdown(
        ['work', ...modes.map(({ name }) => name)],
        [row('the queries', QUERIES), row('pointer to charts', IN_PAGE)],
      ),
    ),
  };
}
