// The steps that the benchmark runs in the page. All timing is done here.

import { ledgerColumns, ledgerRow } from '../data/ledger.mjs';
import { answerOf, summaryOf, summaryTable } from './answer.mjs';

let engine;

/** The clock's step: nothing is reported as quicker than this. */
const TICK_MS = crossOriginIsolated ? 0.005 : 0.1;

const SAMPLE_STEP = 9973;

async function timed(work) {
  const start = performance.now();
  const value = await work();
  return { value, ms: Math.max(TICK_MS, performance.now() - start) };
}

async function runAll(statements) {
  const results = [];
  for (const sql of statements) results.push(await engine.query(sql));
  return results;
}

/** JSON text crosses to Node far faster than objects do. */
function withAnswers({ value: results, ms }, statements) {
  const bytesRead = results.reduce((sum, { stats }) => sum + stats?.bytesRead, 0);
  return {
    ms,
    bytesRead,
    answers: JSON.stringify(results.map((result, i) => answerOf(engine.columns(result), statements[i]))),
  };
}

const literal = (value) => (typeof value === 'string' ? `'${value.replaceAll("'", "''")}'` : value);

/** The call to time for one run of a series. Writing its SQL is not part of it. */
function askerOf({ table, sql, method, way, options }, params) {
  if (way === 'method') return () => engine[method](table, method === 'find' ? params[0] : params);
  if (way === 'parameters') return () => engine.rows(sql, params, options);
  let next = 0;
  const text = sql.replaceAll('?', () => literal(params[next++]));
  return () => engine.rows(text, undefined, options);
}

/** A digest of a result or of a script's value, whatever its columns are called. */
function digestOf(value) {
  const rows = value?.toArrowIPC ? value.rows() : [value ?? []].flat();
  const [count, , digest] = summaryOf(rows.map((row) => (typeof row === 'object' ? row : { row })));
  return `${count} rows, ${digest}`;
}

window.steps = {
  keepFile: (path) => engine.keepFile(path, document.querySelector('input').files[0]),
  /** Stands in for a database that takes `ms` to answer each statement with its parameters. */
  connectSlowly(name, ms) {
    async function* query(_, params) {
      await new Promise((resolve) => setTimeout(resolve, ms));
      yield { columns: [{ name: 'low' }, { name: 'high' }], rows: [params.map(({ value }) => value)] };
    }
    engine.connect(name, { open: () => ({ query, close() {} }) });
  },
  /** A script that `timesItself` gives its milliseconds and then its value. */
  async script(text, options, timesItself) {
    const { value, ms } = await timed(() => engine.script(text, options));
    return timesItself ? { ms: value[0], answer: digestOf(value[1]) } : { ms, answer: digestOf(value) };
  },
  async statement(sql, params) {
    const { value, ms } = await timed(() => engine.query(sql, params));
    return { ms, answer: digestOf(value) };
  },
  async start(mode) {
    if (crossOriginIsolated !== mode.isolated) throw new Error(`crossOriginIsolated is ${crossOriginIsolated}`);
    const { start } = await import(`/engines/${mode.engine}.mjs`);
    engine = await start(mode);
    await engine.configure?.();
    return engine.threads();
  },
  load: async (table) => (await timed(() => engine.load(table, document.querySelector('input').files[0]))).ms,
  footprint: (table) => engine.footprint(table),
  async build(table, index) {
    const { ms } = await timed(() => engine.createIndex(table, index));
    return { ms, bytes: await engine.settleIndex?.(table, index) };
  },
  preload: (table) => engine.preload(table),
  fillLedger: (table, first, count) => engine.append(table, ledgerColumns(first, count), first === 0),
  rows: async (sql) => (await engine.rows(sql)).rows,
  async series(request, runs) {
    const attachMs = request.url ? (await timed(() => engine.attach(request.table, request.url))).ms : 0;
    const [times, summaries] = [[], []];
    let stats;
    for (const params of JSON.parse(runs)) {
      const { value, ms } = await timed(askerOf(request, params));
      times.push(ms);
      summaries.push(summaryOf(value.rows, request.sql));
      stats = value.stats;
    }
    times[0] += attachMs;
    return { times, stats, answer: summaryTable(summaries) };
  },
  query: async (statements) => withAnswers(await timed(() => runAll(statements)), statements),
  batch: async (statements) => withAnswers(await timed(() => engine.batch(statements)), statements),
  run: async (sql) => (await timed(() => engine.rows(sql))).ms,
  /** Reads a stream to its end. Its answer is the number of rows, and every `SAMPLE_STEP`th of them. */
  async stream(sql) {
    let [count, next] = [0, 0];
    const rows = [];
    const { ms } = await timed(async () => {
      for await (const batch of await engine.stream(sql)) {
        for (; next < count + batch.numRows; next += SAMPLE_STEP) rows.push(engine.rowOf(batch, next - count));
        count += batch.numRows;
      }
    });
    return { ms, answer: { names: [], count, rows } };
  },
  /** The same, in the form that `query` gives. */
  async drain([sql]) {
    const { ms, answer } = await window.steps.stream(sql);
    return { ms, answers: JSON.stringify([answer]) };
  },
  async appendSingly(table, way, first, count) {
    const { ms } = await timed(async () => {
      for (let n = first; n < first + count; n++) {
        const row = ledgerRow(n);
        if (way === 'method') await engine.append(table, [row], false);
        else await engine.rows(`insert into ${table.name} values (?, ?, ?)`, Object.values(row));
      }
    });
    return ms;
  },
  async repeat(statements, ms) {
    const end = performance.now() + ms;
    let runs = 0;
    for (; performance.now() < end; runs++) await runAll(statements);
    return runs;
  },
  async attachAndQuery(table, url, statements) {
    const outcome = await timed(async () => {
      await engine.attach(table, url);
      return runAll(statements);
    });
    return withAnswers(outcome, statements);
  },
  loadReaders: () => engine.loadReaders?.(),
  /** Times a query together with `way`, which is 'toArrow' or 'toObjects'. */
  async convert(sql, way) {
    const { value, ms } = await timed(async () => {
      const result = await engine.query(sql);
      return [result, engine[way](result)];
    });
    return withAnswers({ value: [value[0]], ms }, [sql]);
  },
  /** What a program without an engine would do with JSON Lines. It keeps none of the objects. */
  async parseLines() {
    const { value, ms } = await timed(async () => {
      let [rest, rows] = ['', 0];
      for await (const text of document.querySelector('input').files[0].stream().pipeThrough(new TextDecoderStream())) {
        const lines = (rest + text).split('\n');
        rest = lines.pop();
        for (const line of lines) rows += Number(JSON.parse(line) !== null);
      }
      return rows;
    });
    return { ms, rows: value };
  },
  async download(table) {
    const href = URL.createObjectURL(await engine.file(table));
    Object.assign(document.createElement('a'), { href, download: table.name }).click();
  },
  close: () => engine.close(),
};
