// Measures Quern beside its peers in Chromium. Progress goes to stderr, and the report, in Markdown, to stdout.
// docs/benchmarks.md has the method. The exit status is 1 if a step failed or two answers differed.

import { availableParallelism, cpus, totalmem } from 'node:os';
import { prepareTable } from './data/tables.mjs';
import { Lab } from './lab.mjs';
import { readOptions, USAGE } from './options.mjs';
import { installPeers, PEER_VERSIONS } from './peers.mjs';
import { markdown, section } from './report.mjs';
import { Results } from './results.mjs';
import { SUITES } from './suites/index.mjs';

/** The chosen suites that have something to do, each with its tables. */
async function plan(options) {
  const jobs = [];
  for (const [name, suite] of Object.entries(SUITES)) {
    if (!options.suites.includes(name)) continue;
    const tables = [];
    for (const table of options.tables) {
      if (suite.covers?.(table, options)) tables.push(await prepareTable(table, options.rows, options.cache));
    }
    if (tables.length > 0 || !suite.covers) jobs.push({ suite, tables });
  }
  return jobs;
}

function describeSetting(lab) {
  const peers = Object.entries(PEER_VERSIONS).map(([name, version]) => `${name} ${version}`);
  const threads = Object.entries(lab.threads).map(([mode, count]) => `${mode} ${count}`);
  return (
    `${cpus()[0].model}, ${availableParallelism()} cores, ${Math.round(totalmem() / 2 ** 30)} GiB; ` +
    `Chromium ${lab.browser.context.browser().version()}; ${peers.join(', ')}.` +
    (threads.length > 0 ? ` Threads: ${threads.join(', ')}.` : '')
  );
}

function printReport(results, jobs, options, setting) {
  const reports = jobs.map(({ suite, tables }) => suite.report(results, tables, options));
  const targets = reports.flatMap((report) => report.targets);
  const saved = [...results.savedDates].sort().join(', ');
  const parts = [
    `Measured ${results.date.slice(0, 10)} on ${setting}`,
    saved && `**The peers did not run. Their figures, and so all ratios, come from the saved runs of ${saved}.**`,
    options.saved && !saved && '**No saved run has figures for this work.**',
    options.rows && '**The targets are set for tables of full size, and --rows changed them.**',
    options.profile && '**The profiler was running, which slows loads.**',
    ...reports.map(({ details }) => details),
    section('Targets', markdown(['work', 'target', 'measured', 'verdict'], targets)),
    `Of the ${results.answered.size} statements that Quern answered, ${results.compared.size} agreed with a peer's ` +
      'answer; any others had none to compare with.',
    results.failures.length > 0 && section('Failures', results.failures.map((failure) => `- ${failure}`).join('\n')),
  ];
  console.log(`\n${parts.filter(Boolean).join('\n\n')}\n`);
}

async function main(options) {
  const jobs = await plan(options);
  if (jobs.length === 0) throw new Error('The chosen suites, tables and queries leave nothing to run.');
  const results = new Results(options.saved);
  const lab = await Lab.start(options, results, options.needsPeers ? await installPeers() : {});
  try {
    for (const { suite, tables } of jobs) await suite.measure(lab, tables);
    const setting = describeSetting(lab);
    printReport(results, jobs, options, setting);
    console.error(`saved ${results.save(setting)} after ${Math.round(performance.now() / 1000)} s`);
  } finally {
    await lab.stop();
  }
  return results.failures.length > 0 ? 1 : 0;
}

try {
  const options = readOptions(process.argv.slice(2));
  if (options.help) console.log(USAGE);
  else process.exitCode = await main(options);
} catch (error) {
  console.error(error.message);
  process.exit(2);
}
