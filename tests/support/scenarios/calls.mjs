import { failure, numbersCsv, refused, rowsOf, same, scalar, stalledStream } from './check.mjs';

const ids = (count) => ({ id: Int32Array.from({ length: count }, (_, id) => id) });

export default {
  async 'a call sees every write called before it'(db) {
    const table = db.table('t');
    const count = () => scalar(db, 'select count(*) from "T"');
    const [, first, , second, , names] = await Promise.all([
      db.import('t', new Blob([numbersCsv(50_000)])),
      count(),
      table.append([{ id: -1 }]),
      count(),
      table.drop(),
      db.tables(),
    ]);
    same([first, second, names], [50_000, 50_001, []]);
  },

  async 'a stalled write holds up neither other tables nor the abort of calls behind it'(db) {
    await db.import('other', ids(3));
    const { stream, drained } = stalledStream('id\n1\n');
    const [stalled, queued] = [new AbortController(), new AbortController()];
    const importing = failure(db.import('t', stream, { signal: stalled.signal }));
    const behind = [db.table('other').drop({ signal: queued.signal }), db.sql('from t', [], { signal: queued.signal })];
    const last = db.import('t', ids(5));
    await drained;
    same(await scalar(db, 'select 1'), 1);
    queued.abort('queued');
    same(await Promise.all(behind.map(failure)), ['queued', 'queued']);
    stalled.abort('stalled');
    same([await importing, (await last).rows, await scalar(db, 'select count(*) from other')], ['stalled', 5, 3]);
  },

  async 'an import can be fed by a query'(db) {
    await db.import('a', ids(200_000));
    async function* doubled() {
      for await (const batch of db.stream('select id * 2 id from a')) yield* batch.rows();
    }
    await db.import('b', doubled());
    same(await scalar(db, 'select sum(id) from b'), 200_000 * 199_999);
  },

  async 'a write is reported as aborted only if it left nothing'(db) {
    await db.import('t', ids(1));
    let expected = 1;
    for (let wait = 0; wait < 12; wait++) {
      const signal = AbortSignal.timeout(wait);
      const outcome = await db
        .table('t')
        .append(ids(1000), { signal })
        .catch((reason) => same(reason, signal.reason));
      expected += outcome?.rows ?? 0;
      same(await scalar(db, 'select count(*) from t'), expected);
    }
  },

  async 'an aborted query rejects with the reason, and the next one works'(db) {
    await db.import('t', new Blob([numbersCsv(200_000)]));
    const controller = new AbortController();
    const running = db.sql('select label, count(*) from t group by all order by label', [], {
      signal: controller.signal,
    });
    controller.abort('stale');
    same(await failure(running), 'stale');
    same(await failure(db.sql('select 1', [], { signal: controller.signal })), 'stale');
    same(await scalar(db, 'select count(distinct bucket) from t'), 10);
  },

  async 'a stream gives every row in order, from the table as it was'(db) {
    await db.import('t', ids(600_000));
    let [next, batches] = [0, 0];
    for await (const batch of db.stream('from t')) {
      if (batches++ === 0) await db.import('t', ids(1), { replace: true });
      same(
        batch.column('id').findIndex((id, row) => id !== next + row),
        -1,
      );
      next += batch.numRows;
    }
    same([next, batches > 1], [600_000, true]);
  },

  async 'a stream ends by break, abort, error or close'(db) {
    await db.import('t', ids(2_500_000));
    const left = db.stream('from t');
    for await (const _ of left) break;
    same((await left.next()).done, true);

    const controller = new AbortController();
    const aborted = db.stream('from t', [], { signal: controller.signal });
    await aborted.next();
    controller.abort('enough');
    same(await failure(aborted.next()), 'enough');
    await refused(db.stream('from nothing').next(), 'not_found', /nothing/);

    const unread = db.stream('from t');
    const counting = scalar(db, 'select count(*) from t');
    await db.close();
    same(await counting, 2_500_000);
    await refused(unread.next(), 'closed', /closed/);
    await refused(db.sql('select 1'), 'closed', /closed/);
  },

  async 'pruning and threads change the work and not the answer'(db) {
    await db.import('t', new Blob([numbersCsv(300_000)]));
    const run = (options) => db.sql('select sum(bucket) total from t where id between 1000 and 1099', [], options);
    const [pruned, whole, alone] = await Promise.all([{}, { pruning: false }, { threads: false }].map(run));
    for (const result of [pruned, whole, alone]) same(result.rows(), [{ total: 450 }]);
    same([pruned.stats.rowsScanned < 100_000, whole.stats.rowsScanned], [true, 300_000]);
    same(/bucket/.test(await db.explain('select sum(bucket) from t where id < ?', [5])), true);
  },

  async 'errors carry a code and a place, and the next call works'(db) {
    await db.import('people', [{ salary: 2n ** 62n }]);
    same((await refused(db.sql('select 1\nfrom people\nwhere )'), 'syntax', /./)).line, 3);
    await refused(db.sql('from peple'), 'not_found', /people/);
    await refused(db.sql('select salry from people'), 'not_found', /salary/);
    await refused(db.sql('select salary * 2 from people'), 'overflow', /./);
    same(await rowsOf(db, 'from people'), [{ salary: 2n ** 62n }]);
  },

  async 'unknown and wrong options are refused by name'(db) {
    await refused(db.import('t', ids(1), { replase: true }), 'argument', /"replase".*replace/);
    await refused(db.import('t', ids(1), { replace: 'yes' }), 'argument', /"replace".*true or false/);
    await refused(db.sql('select 1', { signal: AbortSignal.abort() }), 'argument', /after the parameters/);
    await refused(db.stream('select 1', [], { prune: false }).next(), 'argument', /"prune"/);
    same(await db.tables(), []);
  },
};
