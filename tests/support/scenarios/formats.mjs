import { bytesOf, numbersCsv, refused, rowsOf, same, scalar } from './check.mjs';

const blobOf = async (stream) => new Response(await stream).blob();

export default {
  async 'every format that is written is read again, from a Blob, a stream and in place'(db) {
    await db.import('t', new Blob([numbersCsv(300_000)]));
    const sql = (table) =>
      `select bucket, count(*) n, sum(id) total, max(label) most from ${table} group by all order by 1`;
    const expected = await rowsOf(db, sql('t'));
    for (const format of ['parquet', 'arrow', 'json', 'jsonl']) {
      const file = await blobOf(db.export('t', { format }));
      await db.import('blob', file, { replace: true });
      await db.import('stream', file.stream().pipeThrough(new CompressionStream('gzip')), { replace: true });
      await db.attach(format, file);
      for (const table of ['blob', 'stream', `"${format}"`])
        same([format, await rowsOf(db, sql(table))], [format, expected]);
      same((await db.sniff(file)).format, format);
    }
  },

  async 'a damaged Parquet file costs only its own call'(db) {
    await db.import('t', new Blob([numbersCsv(300_000)]));
    const file = await blobOf(db.export('t', { format: 'parquet', compression: 'none' }));
    const bytes = new Uint8Array(await file.arrayBuffer());
    await db.attach('bad', new File([bytes.fill(0xff, 30, bytes.length >> 1)], 'bad.parquet'));
    same((await refused(db.sql('from bad'), 'format|limit', /row group \d/)).file, 'bad.parquet');
    await db.attach('good', file);
    same(await scalar(db, 'select count(label) from good'), 300_000);
  },

  async 'a gzipped file of the database, or an attached one, is a table'(db) {
    const packed = await blobOf(new Blob([numbersCsv(300_000)]).stream().pipeThrough(new CompressionStream('gzip')));
    await db.files.write('in/a.csv.gz', packed);
    same(await scalar(db, "select max(id) from 'in/a.csv.gz'"), 299_999);
    same((await db.attach('a', packed, { types: { id: 'text' } })).columns[0].type, 'text');
    await refused(db.attach('b', new File([packed.slice(0, -99)], 'b.gz')), 'format', /^b.gz: .*cut short/);
  },

  async 'sniff tells what an import would infer, and stores nothing'(db) {
    const text = 'Prices for March\n\nid;day;price;zip\n1;13.3.2024;1.234,50;00417\n2;14.3.2024;3,5;12345\n';
    const { sample, skipped, ...found } = await db.sniff(new Blob([text]));
    const columns = Object.entries({ id: 'integer', day: 'date', price: 'double', zip: 'text' }).map(
      ([name, type]) => ({ name, type }),
    );
    same(found, { format: 'csv', delimiter: ';', header: true, decimal: ',', rows: 2, columns, complete: true });
    same([sample.rows()[0], skipped.count], [{ id: 1, day: '2024-03-13', price: 1234.5, zip: '00417' }, 1]);
    await refused(db.sniff(bytesOf('a\n3/4/2024\n')), 'format', /line 2.*dateFormat/);

    const lines = bytesOf(numbersCsv(50_000).replace(/.*\n/, ''));
    const endless = await db.sniff(new ReadableStream({ pull: (controller) => controller.enqueue(lines) }));
    same([endless.header, endless.complete, endless.sample.numRows], [false, false, 100]);
    same(await db.tables(), []);
  },
};
