// hyparquet in the page. It has no SQL, so each statement that it takes part in is a loop written for it.

import { asyncBufferFromUrl, parquetScan } from '/hyparquet/index.js';
import { countsByCity } from '/queries/employee.mjs';

async function countByCity(file) {
  const columns = ['city', 'sex', 'level', 'height'];
  const scan = await parquetScan({ file, columns });
  const counts = new Map();
  const count = async (range) => {
    const [city, sex, level, height] = await Promise.all(
      columns.map((column) => scan.readColumn({ column, ...range })),
    );
    for (let row = 0; row < city.length; row++) {
      if (level[row] !== 'one' || height[row] >= 180) continue;
      if (!counts.has(city[row])) counts.set(city[row], { city: city[row], male: 0, female: 0 });
      counts.get(city[row])[sex[row] === 'Male' ? 'male' : 'female']++;
    }
  };
  // Enough row groups at once to keep every connection busy.
  const waiting = scan.ranges.values();
  const work = async () => {
    for (const range of waiting) await count(range);
  };
  await Promise.all(Array.from({ length: 8 }, work));
  return [...counts.values()];
}

async function findId(file, id) {
  const scan = await parquetScan({ file, pruningFilter: { id: { $eq: id } } });
  const names = scan.metadata.schema.slice(1).map(({ name }) => name);
  const rows = [];
  for (const range of scan.ranges) {
    const columns = await Promise.all(names.map((column) => scan.readColumn({ column, ...range })));
    const row = columns[names.indexOf('id')].indexOf(id);
    if (row >= 0) rows.push(Object.fromEntries(names.map((name, i) => [name, columns[i][row]])));
  }
  return rows;
}

export async function start() {
  let file;
  return {
    threads: async () => 1,
    async attach(_table, url) {
      // Through its cache, Chromium would send the ranges one at a time.
      file = await asyncBufferFromUrl({ url, requestInit: { cache: 'no-store' } });
    },
    query: (sql) => (sql === countsByCity.sql ? countByCity(file) : findId(file, Number(/\d+$/.exec(sql)))),
    columns: (rows) =>
      Object.keys(rows[0]).map((name) => ({
        name,
        values: rows.map((row) => (row[name] instanceof Date ? row[name].getTime() : row[name])),
      })),
    close() {},
  };
}
