// The browser and servers that suites measure in, and the pages that hold an engine.

import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { launch } from '../tests/support/browser.mjs';
import { serve } from '../tests/support/server.mjs';
import { isPeer } from './engines/modes.mjs';
import { profile } from './profile.mjs';
import { megabytes, number } from './report.mjs';

/** Keeps every engine off the network. */
const POLICY = "default-src 'self' 'unsafe-eval' 'unsafe-inline' blob: data:";
/** A closed page's OPFS handles, threads and memory take a moment to go. */
const SETTLE_MS = 400;

export class Lab {
  /** Called with each request before it is answered; it may wait. */
  onRequest;
  /** The number of threads that each mode reported. */
  threads = {};
  #done = new Map();

  static async start(options, results, mounts) {
    const lab = Object.assign(new Lab(), { options, results });
    await mkdir(options.cache, { recursive: true });
    lab.published = await mkdtemp(join(tmpdir(), 'quern-bench-'));
    const site = (isolated) =>
      serve({
        isolated,
        mounts: {
          '/': fileURLToPath(new URL('.', import.meta.url)),
          '/quern/': options.dist,
          '/workbench/': fileURLToPath(new URL('../site', import.meta.url)),
          '/workbench/quern/': options.dist,
          '/scenarios/': fileURLToPath(new URL('../tests/support/scenarios', import.meta.url)),
          '/published/': lab.published,
          ...mounts,
        },
        async handle(request, response) {
          response.setHeader('content-security-policy', POLICY);
          await lab.onRequest?.(request);
        },
      });
    lab.sites = { isolated: await site(true), plain: await site(false) };
    lab.browser = await launch();
    lab.browser.context.setDefaultTimeout(options.timeoutMs);
    return lab;
  }

  async stop() {
    await this.browser.close();
    for (const site of Object.values(this.sites)) await site.close();
    await rm(this.published, { recursive: true });
  }

  /** The built package's entry for Node. */
  importPackage() {
    return import(pathToFileURL(join(this.options.dist, 'node.js')));
  }

  url(mode, path) {
    return this.sites[mode.isolated ? 'isolated' : 'plain'].url + path;
  }

  /** Those of `modes` that this run measures. Peers go first, so that theirs are the answers to agree with. */
  chosen(modes) {
    return modes.filter(({ name }) => this.options.modes.includes(name)).sort((a, b) => isPeer(b) - isPeer(a));
  }

  /** Calls `use` with a new page, and closes it. `evaluate` closes it early if the page overruns the time-out. */
  async withPage(use) {
    const page = await this.browser.context.newPage();
    page.on('pageerror', (error) => console.error(`page error: ${error.message}`));
    const evaluate = async (script, argument) => {
      let late = false;
      const timer = setTimeout(() => {
        late = true;
        page.close();
      }, this.options.timeoutMs);
      try {
        return await page.evaluate(script, argument);
      } catch (error) {
        throw late ? new Error(`no result in ${this.options.timeoutMs / 1000} s`) : error;
      } finally {
        clearTimeout(timer);
      }
    };
    try {
      return await use(page, evaluate);
    } finally {
      await page.close();
      await sleep(SETTLE_MS);
    }
  }

  /** Calls `use` with `{ page, step }` for a newly started engine. `step` runs one of page/driver.mjs's. */
  withEngine(mode, database, use) {
    return this.withPage(async (page, evaluate) => {
      const step = (...call) => evaluate(([name, ...args]) => window.steps[name](...args), call);
      await page.goto(this.url(mode, '/page/'));
      const threads = await step('start', { ...mode, database });
      this.threads[mode.name] ??= threads;
      const value = await use({ page, step });
      if (!page.isClosed()) await step('close');
      return value;
    });
  }

  /** Like `withEngine`, with `table` and its companions there: loaded by an earlier page if the mode is persistent, else by this one. */
  async withTable(mode, table, use) {
    const tables = [table, ...(table.companions ?? [])];
    if (mode.persistent) for (const each of tables) await this.store(mode, each);
    return this.withEngine(mode, table.database, async (session) => {
      if (!mode.persistent) for (const each of tables) await load(session, each);
      return use(session);
    });
  }

  /** Does `work` the first time that `key` is seen, and gives its outcome every time. */
  once(key, work) {
    if (!this.#done.has(key)) this.#done.set(key, work());
    return this.#done.get(key);
  }

  /** Runs `work`, under the profiler if the run has one and the engine is Quern. */
  profiled(mode, page, label, work) {
    return this.options.profile && !isPeer(mode) ? profile(page, label, work) : work();
  }

  /**
   * Loads `table` and builds its indexes, once in a run. Resolves to `{ ms, stored, memory }` of the load alone, and
   * `builds`: `{ index, ms, bytes }` for each index.
   */
  store(mode, table, { profiled = false } = {}) {
    const key = `${mode.name}-${table.database}-${table.name}`;
    const measure = async (session) => {
      const work = () => load(session, table);
      const ms = await (profiled ? this.profiled(mode, session.page, `${key}-load`, work) : work());
      const figure = { ms, ...(await session.step('footprint', table)), builds: [] };
      console.error(
        `load ${table.name} into ${table.database}, ${mode.name}: ${number(ms)} ms, ${megabytes(figure.stored)} MB`,
      );
      for (const index of table.indexes ?? []) {
        if (index.quernOnly && isPeer(mode)) continue;
        const build = () => session.step('build', table, index);
        const built = await (profiled ? this.profiled(mode, session.page, `${key}-${index.name}`, build) : build());
        console.error(`build ${index.name}, ${mode.name}: ${number(built.ms)} ms, ${megabytes(built.bytes)} MB`);
        figure.builds.push({ index, ...built });
      }
      return figure;
    };
    return this.once(key, () => this.withEngine(mode, table.database, measure));
  }

  /** Checks the answers that a step returned, and gives `{ ms, bytesRead, rows }`. */
  verified(mode, table, statements, outcome) {
    const answers = JSON.parse(outcome.answers);
    for (const [i, sql] of statements.entries()) this.results.check(table, sql, mode, answers[i]);
    return { ms: outcome.ms, bytesRead: outcome.bytesRead, rows: answers.reduce((sum, { count }) => sum + count, 0) };
  }
}

async function load({ page, step }, table) {
  // This gives the page a File on disk, as a user's would be.
  await page.setInputFiles('input', table.path);
  return step('load', table);
}
