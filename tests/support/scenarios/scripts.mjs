import { bytesOf, failure, numbersCsv, refused, rowsOf, same, scalar } from './check.mjs';

const textOf = async (db, path) => new Response(await db.files.read(path)).text();

export default {
  async 'a script takes parameters, and gives a value or a result'(db) {
    const params = { n: 3, tags: ['a', { b: 2n ** 60n }], at: new Date(0) };
    same(await db.spl('#n=1\n#m=2\n=[n*m,tags,at]', { params }), [6, params.tags, '1970-01-01T00:00:00']);
    same(await db.spl('=date(2020,1,2)', { dates: 'Date' }), new Date('2020-01-02'));
    const result = await db.spl('=to(2).new(~:id,"x"/~:label).cursor()');
    same(result.rows(), [
      { id: 1, label: 'x1' },
      { id: 2, label: 'x2' },
    ]);
    const s = `\${1+1}"\t=2`;
    same(await db.spl('=s', { params: { s } }), s);
    await refused(db.spl('=1', { params: [1] }), 'argument', /params/);
  },

  async 'an editor gets the start of each cell, even from a script that fails'(db) {
    let cells;
    const onCells = (found) => (cells = found);
    const script = '=1000.new(~:id,null:self)\t=A1.cursor()\n>A1.run(self=~)\t5\n=A1.len()\t=nothing\n=1';
    await refused(db.spl(script, { onCells }), 'not_found', /B3/);
    same(
      cells.map(({ cell, length }) => [cell, length]),
      [
        ['A1', 1000],
        ['B1', null],
        ['B2', null],
        ['A3', null],
      ],
    );
    same([cells[0].value.length, cells[0].value[99]], [100, { id: 100, self: { id: 100, self: 'a record' } }]);
    same(
      cells.slice(1).map(({ value }) => value),
      ['a cursor', 5, 1000],
    );
    same(await db.spl('=5000.("é").concat()\n=file("a.txt").write(A1)\n=7', { onCells }), 7);
    same(cells[0].value, 'é'.repeat(1000));
  },

  async 'a long table finds its foreign keys, whether they are dense, sparse or changed'(db) {
    await db.sql(`create table facts (id integer primary key, code integer);
      insert into facts select range, case when range % 10 > 0 then range % 100 - 50 end from range(20000)`);
    const total = 'file("facts").open().cursor().switch(code,A1).total(sum(code.worth))';
    const script = `=[-49,-1,0,3,last].new(~:code,#:worth).keys(code)\n=${total}\n>A1.insert(0,7,100)\nreturn A2,${total}`;
    same(await db.spl(script, { params: { last: 49 } }), [2400, 22_400]);
    same(await db.spl(script, { params: { last: 2n ** 62n } }), [1400, 21_400]);
    same(await db.spl('=file("facts").open().cursor().total(top(2;-code)).(id)'), [99, 199]);
  },

  async 'a script keeps to its time zone'(db) {
    const script = '=[datetime(1593561600000),long(datetime("2020-01-01 00:00:00")),at]';
    const params = { at: new Date(0) };
    same(await db.spl(script, { params }), ['2020-07-01T00:00:00', 1577836800000, '1970-01-01T00:00:00']);
    const inNewYork = ['2020-06-30T20:00:00', 1577854800000, '1969-12-31T19:00:00'];
    same(await db.spl(script, { params, timeZone: 'America/New_York' }), inNewYork);
    await refused(db.spl('=1', { timeZone: 'Mars' }), 'argument', /timeZone/);
  },

  async 'the error of a script names its cell, and a runaway script can be aborted'(db) {
    same((await refused(db.spl('=1\n=2\t=[1].sum(x)'), 'not_found', /B2.*sum.*"x"/)).cell, 'B2');
    await refused(db.spl('end "no stock"'), 'script', /no stock/);
    const writing = '=file("t.ctx").create@y(#id)\nfor\t>A1.append(1.new(A2:id))';
    for (const script of ['for\t>x=1', 'fork to(3)\tfor\t>x=1', '=100000.(to(~,~+900000).count(~>5)).len()', writing])
      same((await failure(db.spl(script, { signal: AbortSignal.timeout(150) }))).name, 'TimeoutError');
    same(await db.spl('=1+1'), 2);
  },

  async 'SPL and SQL see the same tables and files'(db) {
    await db.import('t', new Blob([numbersCsv(50_000)]), { key: 'id' });
    same(await db.spl('=file("t").open().cursor(;bucket==3).total(sum(id))'), 124_990_000);
    void db.spl(`=file("t").open()
>file("out/a.btx").export@z(A1.cursor(id;id<10)),file("out/a.csv").export@tc(A1.cursor(id;id<5))
>file("out/a.ctx").create(#id).append(A1.cursor(id;id<3))`);
    for (const [path, total] of Object.entries({ 'out/a.btx': 45, 'out/a.csv': 10, 'out/a.ctx': 3 }))
      same(await scalar(db, `select sum(id) from "${path}"`), total);
    await db.sql('insert into "out/a.ctx" values (7)');
    same(await db.spl('=file("out/a.ctx").open().import().(id)'), [0, 1, 2, 7]);
  },

  async 'a bin file is exported, imported and attached'(db) {
    const sql = `select id, label, id / 4 x, date '2020-01-02' d, id % 2 = 0 even from t order by id`;
    await db.import('t', new Blob([numbersCsv(20_000)]));
    const file = await new Response(await db.export({ sql }, { format: 'btx' })).blob();
    await db.import('copy', file);
    same((await db.attach('a.btx', file)).rows, 20_000);
    for (const table of ['copy', '"a.btx"']) same(await rowsOf(db, `from ${table}`), await rowsOf(db, sql));
    same(await db.spl('=file("a.btx").iselect@b([19999,8],id).fetch().(x)'), [2, 4999.75]);
    await refused(db.import('cut', file.slice(0, file.size - 5)), 'format', /cut short/);
  },

  async 'files are written, listed, read and removed'(db) {
    same(await db.files.write('in/a%2F.txt', 'é\n'), { bytes: 3 });
    await db.files.write('in/deep/b.txt', new Blob(['old']));
    await db.files.write('\\in\\deep\\b.txt', bytesOf('new'));
    await db.files.write('latin.txt', Uint8Array.of(0xe9));
    same(await db.files.list('in'), ['in/a%2F.txt', 'in/deep/b.txt']);
    same([await textOf(db, 'in/a%2F.txt'), await textOf(db, 'in/deep/b.txt')], ['é\n', 'new']);
    same(await db.spl('=file("latin.txt":"windows-1252").read()'), 'é');

    const broken = new ReadableStream({ pull: (controller) => controller.error(new Error('cut')) });
    await failure(db.files.write('in/deep/b.txt', broken));
    same(await textOf(db, 'in/deep/b.txt'), 'new');
    same([await db.files.remove('in/deep/b.txt'), await db.files.remove('in/deep/b.txt')], [true, false]);
    same(await db.files.list(), ['in/a%2F.txt', 'latin.txt']);
    for (const path of ['in/deep/b.txt', 'in']) await refused(db.files.read(path), 'not_found', /no file/);
    await refused(db.files.write('../a.txt', ''), 'argument', /leads out/);
    await refused(db.files.remove('quern-root'), 'argument', /database's own/);
    await refused(db.files.write('a.txt', [{ id: 1 }]), 'argument', /rows/);
  },
};
