// What users of other engines in the browser have reported going wrong. The hosts of these tests are in Los Angeles.

import { bytesOf, refused, rowsOf, same, scalar } from './check.mjs';

async function table(db, source, options) {
  await db.import('t', typeof source === 'string' ? new Blob([source]) : source, { replace: true, ...options });
  return rowsOf(db, 'from t');
}

function streamOf(...pieces) {
  return new ReadableStream({ pull: (to) => (pieces.length > 0 ? to.enqueue(pieces.shift()) : to.close()) });
}

export default {
  async 'a stream may break inside a character or a byte-order mark'(db) {
    const bytes = bytesOf('\ufeffid,name\n1,café\n');
    for (let at = 1; at < bytes.length; at++)
      same(await table(db, streamOf(bytes.slice(0, at), bytes.slice(at))), [{ id: 1, name: 'café' }]);
    for (const source of [new File([bytes], 'a.csv'), bytes]) same(await table(db, source), [{ id: 1, name: 'café' }]);
    same(await table(db, '\ufeff1,2\n3,4\n'), [
      { column0: 1, column1: 2 },
      { column0: 3, column1: 4 },
    ]);
  },

  async 'a late fraction or time widens its column, and is not rounded'(db) {
    const rows = await table(db, `n,day\n${'7,2024-01-02\n'.repeat(30_000)}2.5,2024-01-02 03:04:05\n`);
    same(
      [rows[0], rows.at(-1)],
      [
        { n: 7, day: '2024-01-02T00:00:00' },
        { n: 2.5, day: '2024-01-02T03:04:05' },
      ],
    );
  },

  async 'codes and long identifiers survive'(db) {
    same(await table(db, 'code,id\n01,123456789012345678\n00417,123456789012345679\n'), [
      { code: '01', id: 123456789012345678n },
      { code: '00417', id: 123456789012345679n },
    ]);
  },

  async 'Latin-1 with semicolons and decimal commas loads with its encoding, and asks for that without'(db) {
    const bytes = Uint8Array.from('name;price\nthé;3,50\n', (character) => character.charCodeAt(0));
    same((await refused(db.import('t', bytes), 'format', /line 2.*encoding/)).line, 2);
    same(await table(db, bytes, { encoding: 'latin1' }), [{ name: 'thé', price: 3.5 }]);
  },

  async 'a field that carries on after its quote is the same in any row'(db) {
    const rows = await table(db, `a,b\n"1"st,0\n${'x,1\n'.repeat(300_000)}"1"st,2\n`);
    same([rows[0].a, rows.at(-1).a, rows.length], ['"1"st', '"1"st', 300_002]);
  },

  async 'sums are plain numbers, with their scale'(db) {
    await table(db, 'n,price\n1,0.10\n2,0.20\n3,1.25\n', { types: { price: 'decimal(9,2)' } });
    same(await rowsOf(db, 'select sum(n) n, sum(price) price from t'), [{ n: 6, price: 1.55 }]);
  },

  async 'dates and months do not move with the time zone'(db) {
    await table(db, 'day,at\n2024-03-01,2024-03-01T00:30:00Z\n');
    same(await rowsOf(db, "select day, date_trunc('month', at)::date as month from t"), [
      { day: '2024-03-01', month: '2024-03-01' },
    ]);
  },

  async 'no rows, many clauses and a long query leave the engine working'(db) {
    await table(db, 'n\n1\n');
    same([await db.table('t').append([]), await db.table('t').append(bytesOf('n\n'))], [{ rows: 0 }, { rows: 0 }]);
    const clauses = Array.from({ length: 100 }, (_, n) => `n <> ${n + 2}`).join(' and ');
    same(await scalar(db, `select count(*) from t where ${clauses} and '${'x'.repeat(80_000)}' <> ''`), 1);
  },

  async 'a narrow range finds a lone decimal, stored and in Parquet'(db) {
    await table(db, 'price\n-123.45\n', { types: { price: 'decimal(20,2)' } });
    await db.attach('p', await new Response(await db.export('t', { format: 'parquet' })).blob());
    for (const name of ['t', 'p'])
      same(await scalar(db, `select count(*) from ${name} where price between -123.46 and -123.44`), 1);
  },
};
