// SPL beside the same work in Quern's SQL, beside its own good forms, and beside esProc's times from another run.

import { makeRand } from '../data/random.mjs';
import { QUERN } from '../engines/modes.mjs';
import { SCRIPTS } from '../queries/scripts.mjs';
import { geometricMean, markdown, median, megabytes, number, section, speedTarget, target, times } from '../report.mjs';
import { workOn } from '../results.mjs';

const CLOSE = 1.25;
const RUNS = 15;
const WITHIN = {
  name: 'a cursor over ten times the memory limit',
  script: '=file("employee.csv").cursor@tcm().groups(city;count(1):n,sum(salary):pay,max(name):last)',
};

const RANGES = 'Two ranges from a database that takes 200 ms';
const rangesBy = (word) =>
  `=[]\n${word} 2.(range(1,1000,~:2))\t>A1.insert(0,connect("slow").query@x("select ?, ?",A2(1),A2(2)))\n=A1.sort(low)`;

export const covers = (name) => name in SCRIPTS;

const workOf = ({ once, repeated }) => [...once.map((work) => ({ ...work, isOnce: true })), ...repeated];

async function measureWork(lab, { page, step }, table, work) {
  const { name, script, setUp, sql, answersAs, draw = () => ({}), isOnce, scales, isInMemory } = work;
  if (work.before) await step('script', work.before);
  const [rand, taken] = [makeRand(7), { spl: [], sql: [], alone: [] }];
  // What `setUp` costs is kept out by the script's own clock, which needs many rounds to tell.
  const timed = setUp ? `${setUp}\n=now()\nfor 20\t${script}\n>ms=interval@ms(A2,now())/20\nreturn ms,B3` : script;
  const run = async () => {
    const params = draw(rand, table.rows);
    const text = typeof sql === 'function' ? sql(params) : (sql ?? answersAs);
    const own = () => step('script', timed, { params }, Boolean(setUp));
    const other = () => text && step('statement', text, text.includes('$') ? params : undefined);
    // The second of the two finds its pages cached, so they take turns.
    const [found, wanted] =
      taken.spl.length % 2 ? [await other(), await own()].reverse() : [await own(), await other()];
    if (wanted && found.answer !== wanted.answer)
      throw new Error(`SQL gives ${wanted.answer}, and SPL ${found.answer}`);
    taken.spl.push(found.ms);
    if (sql && !isInMemory) taken.sql.push(wanted.ms);
    if (scales) taken.alone.push((await step('script', script, { params, threads: false })).ms);
  };
  const runs = isOnce ? 1 : 1 + (work.runs ?? (scales || setUp ? lab.options.runs : RUNS));
  await lab.profiled(QUERN, page, `spl-${name.replace(/\W+/g, '-')}`, async () => {
    while (taken.spl.length < runs) await run();
  });
  const [spl, ofSql, alone] = Object.values(taken).map((all) => median(isOnce ? all : all.slice(1)));
  lab.results.set(workOn(table, name), QUERN, { spl, sql: ofSql, alone });
  console.error(`${name}: ${number(spl)} ms; SQL ${number(ofSql)}; one thread ${number(alone)}`);
}

async function measureMemory(lab, table, bytes) {
  const memoryLimit = Math.max(1e6, Math.floor(bytes / 10));
  await lab.withEngine({ ...QUERN, memoryLimit }, 'spl', async ({ step }) => {
    await step('script', WITHIN.script);
    const { memory } = await step('footprint', { name: 'employee.ctx' });
    lab.results.set(workOn(table, WITHIN.name), QUERN, { memory, memoryLimit });
  });
}

async function measureRanges(lab) {
  await lab.withEngine(QUERN, 'spl', async ({ step }) => {
    await step('connectSlowly', 'slow', 200);
    const gains = [];
    while (gains.length < lab.options.runs) {
      const [inTurn, atOnce] = [await step('script', rangesBy('for')), await step('script', rangesBy('fork'))];
      if (inTurn.answer !== atOnce.answer) throw new Error('the answers differ');
      gains.push(inTurn.ms / atOnce.ms);
    }
    lab.results.set(RANGES, QUERN, { gain: median(gains) });
  });
}

export async function measure(lab, tables) {
  if (lab.chosen([QUERN]).length === 0) return;
  await lab.results.attempt(RANGES, () => measureRanges(lab));
  for (const table of tables) {
    const bytes = await lab.withEngine(QUERN, 'spl', async (session) => {
      await session.page.setInputFiles('input', table.path);
      const { bytes } = await session.step('keepFile', `${table.name}.csv`);
      for (const work of workOf(SCRIPTS[table.name]))
        await lab.results.attempt(work.name, () => measureWork(lab, session, table, work));
      return bytes;
    });
    if (table.name === 'employee') await lab.results.attempt(WITHIN.name, () => measureMemory(lab, table, bytes));
  }
}

export function report(results, tables) {
  const figureOf = (table, name) => results.get(workOn(table, name), QUERN);
  const all = tables.flatMap((table) =>
    workOf(SCRIPTS[table.name]).map((work) => {
      const { spl, sql, alone } = figureOf(table, work.name) ?? {};
      const overGood = spl / (work.good && figureOf(table, work.good)?.spl);
      const rate = work.generates && table.rows / spl / 1000;
      return { ...work, spl, sql, overSql: spl / sql, overGood, gain: work.esproc / spl, scaling: alone / spl, rate };
    }),
  );
  const measured = (key) => all.map((work) => work[key]).filter(Number.isFinite);
  const close = (work, key) => {
    const [worst, met] = [Math.max(...measured(key)), measured(key).filter((ratio) => ratio <= CLOSE).length];
    return target(
      work,
      `${CLOSE}x or less`,
      worst,
      (worst) => `${times(worst)} at worst; ${met} of ${measured(key).length} meet it`,
      worst <= CLOSE,
    );
  };
  const [rate] = measured('rate');
  const { memory, memoryLimit } = tables.map((table) => figureOf(table, WITHIN.name)).find(Boolean) ?? {};
  const head = [
    'article: listing',
    'SPL, ms',
    'SQL, ms',
    'over SQL',
    'over the good form',
    'esProc, ms',
    'gain',
    'two threads',
  ];
  const row = (work) => [
    work.name,
    number(work.spl),
    number(work.sql),
    times(work.overSql),
    times(work.overGood),
    number(work.esproc),
    times(work.gain),
    times(work.scaling),
  ];
  return {
    targets: [
      close('SPL over the same query in SQL', 'overSql'),
      close('A slow form of SPL over its good form', 'overGood'),
      speedTarget("SPL against esProc's times from another run, geometric mean", 5, geometricMean(measured('gain'))),
      target('Rows generated and appended by SPL, millions a second', '1', rate, number, rate >= 1),
      speedTarget('A bin or text scan on two threads, the least gain', 1.7, Math.min(...measured('scaling'))),
      target(`Wasm memory for ${WITHIN.name}, MB`, megabytes(memoryLimit), memory, megabytes, memory <= memoryLimit),
      speedTarget(`${RANGES}, by fork against in turn`, 1.8, results.get(RANGES, QUERN)?.gain),
    ],
    details: section('SPL', markdown(head, all.map(row))),
  };
}
