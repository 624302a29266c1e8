// Analytic SQL, whose code each thread links when it first needs it.

import { numbersCsv, rowsOf, same, scalar } from './check.mjs';

export default {
  async 'windows, quantiles and patterns run on every thread'(db) {
    await db.import('t', new Blob([numbersCsv(300_000)]));
    const ranks = 'select id, rank() over (partition by bucket order by id desc) as place from t';
    same(await scalar(db, `select count(*) from (${ranks}) where place = 30000 - id // 10`), 300_000);
    same(await rowsOf(db, "select median(id) m, count_if(id::text ~ '^7+$') sevens from t"), [
      { m: 149_999.5, sevens: 5 },
    ]);
  },

  async "time zones follow the host's rules"(db) {
    const skipped =
      "select strftime(timestamp '2021-03-28 01:00' at time zone 'UTC' at time zone 'Europe/Paris', '%H')";
    same(await scalar(db, skipped), '03');
  },
};
