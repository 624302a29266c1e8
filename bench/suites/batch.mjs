// The ten queries of a dashboard that share one filter: in one pass, and one after another.

import { DUCKDB_MODES, QUERN } from '../engines/modes.mjs';
import { best, markdown, megabytes, section, speedTarget, target, times, warmAndFirst } from '../report.mjs';
import { measureQueries, workOf } from '../timing.mjs';

const FILTERED = "from employee where birthday >= '1980-01-01' and salary between 12000 and 25000 and height < 200";
const sql = [
  `select count(*) as n, avg(salary) as pay ${FILTERED}`,
  `select min(height) as low, max(weight) as high ${FILTERED}`,
  `select count(distinct city) as n ${FILTERED}`,
  `select sex, count(*) as n ${FILTERED} group by sex`,
  `select level, avg(salary) as pay ${FILTERED} group by level`,
  `select city, count(*) as n ${FILTERED} group by city order by n desc, city limit 10`,
  `select year(birthday) as y, count(*) as n ${FILTERED} group by y`,
  `select salary // 1000 as band, count(*) as n ${FILTERED} group by band`,
  `select height, avg(weight) as weight ${FILTERED} group by height`,
  `select id, salary ${FILTERED} order by salary desc, id limit 20`,
];
const IN_TURN = { name: 'ten-in-turn', sql };
const TOGETHER = { name: 'ten-together', label: 'batch', step: 'batch', sql };
/** Reads each page of the dashboard's columns once. */
const ONE_READ = {
  name: 'one-read',
  sql: `select sum(id + salary + height + weight)::bigint as n, count(*) filter (where sex || level || city <> '') as m ${FILTERED}`,
};

export const covers = (name) => name === 'employee';

export async function measure(lab, [table]) {
  for (const mode of lab.chosen([QUERN, ...DUCKDB_MODES])) {
    // Each has a page of its own, so that its first run reads from the file.
    for (const query of mode === QUERN ? [IN_TURN, TOGETHER, ONE_READ] : [IN_TURN])
      await measureQueries(lab, mode, table, [query]);
  }
}

export function report(results, [table]) {
  const of = (query, mode = QUERN) => results.get(workOf(table, query), mode);
  const [together, peers] = [of(TOGETHER), DUCKDB_MODES.map((mode) => of(IN_TURN, mode))];
  const reads = together?.bytesRead / of(ONE_READ)?.bytesRead;
  const head = ['batch, ms', 'batch, MB read', 'in turn, ms', ...DUCKDB_MODES.map(({ name }) => name)];
  const row = [warmAndFirst(together), megabytes(together?.bytesRead), ...[of(IN_TURN), ...peers].map(warmAndFirst)];
  return {
    targets: [
      target(
        'Ten queries by `batch`, bytes read over one read of their columns',
        '1x or less',
        reads,
        times,
        reads <= 1,
      ),
      speedTarget('Ten queries by `batch`, against one after another', 1.5, of(IN_TURN)?.warm / together?.warm),
      speedTarget('Ten queries by `batch`, against DuckDB', 8, best(peers.map((peer) => peer?.warm)) / together?.warm),
    ],
    details: section('Ten dashboard queries', markdown(head, [row], 0)),
  };
}
