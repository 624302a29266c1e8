// For each listing of the articles, by its line: what is changed in it, and the SQL that it must agree with.
//
// `edits` change only row counts, paths and misprints. `after` is the listing whose rows come first. Each of `expect`
// has an expression, a query, and perhaps an expression whose members stand for `$given` in the query. `prepare` may
// give a function that cleans up.

import { PGlite } from '@electric-sql/pglite';
import { pglite } from 'quern/connectors';

const numbered = (count, make) => Array.from({ length: count }, (_, row) => make(row + 1));
const spl = (script) => (db) => db.spl(script);
const remove = (path) => (db) => db.files.remove(path);

async function writeNames(db) {
  const lists = {
    ming_en_female: ['Ada', 'Mabel', 'Judith', 'Rose'],
    ming_en_male: ['Edgar', 'Tom', 'Walt'],
    xing_en: ['Reed', 'Hale', 'Wood', 'Pike'],
    city_en: ['Casper', 'Reno', 'Salem', 'Tulsa'],
  };
  for (const [name, lines] of Object.entries(lists)) await db.files.write(`info/${name}.txt`, lines.join('\n'));
}

const where = (table) => (cell, condition, given) => [cell, `from "${table}" where ${condition}`, given];
const one = (...expect) => ({ expect });
const totals = (rows, table, field) => [
  `[${rows}.total(count(1),sum(${field}))]`,
  `select count(*), sum(${field}) from "${table}"`,
];
const counted = (path, rows) => [String(rows), `select count(*) from "${path}"`];

const [calls, detail, staff, ids] = [
  'btx/voiceBill.btx',
  'ctx/voiceBillDetail.ctx',
  'ctx/employee.ctx',
  'id_600m.ctx',
].map(where);
const fewCalls = { '5000000.new': 'to(2568478).select(~<300000 || ~>2568000).new' };
const subscriber = detail('A3', 'Subscriber = 13834750766');
const range = detail('A3', 'Subscriber between 13834750766 and 13834750780');
const company = detail('A3', "Company like '%ABCDE%'");
const casper = (cell) => staff(cell, "city = 'Casper' and salary = 25716");
const zones = numbered(4, (zone) => `from "nid_${zone - 1}_T.ctx"`).join(' union all ');
const types = [...'abcdefghijklmnopqrstuvwxyz1234567890'].map((letter) => `type_${letter}`);
const nid = `1000000000000 + (strpos('abcdefghijklmnopqrstuvwxyz1234567890', right(type, 1))) * 1000000000 + id`;

const indexSearch = {
  params: { N: 4 },
  async prepare(db) {
    await writeNames(db);
    const lines = numbered(40_000, (id) => `${types[id % 36]}\t${id}\td${id}`);
    await db.files.write('multi_source.txt', ['type\tid\tdata', ...lines].join('\n'));
    await db.files.write(
      'keys.txt',
      numbered(300, (key) => 1e12 + (((key * 97) % 36) + 1) * 1e9 + key * 97).join('\n'),
    );
  },
  listings: {
    11: { edits: fewCalls, ...one(totals('A1.cursor()', 'btx/voiceBill.btx', 'Length')) },
    27: one(calls('A3', 'Subscriber = 13800263524')),
    43: one(calls('A5', 'Subscriber = 13800263524')),
    65: one(calls('A6.id()', 'Subscriber in ($given)', 'A4')),
    92: {
      before: spl(`=file("btx/voiceBill.btx")\n>A1.export@b(A1.import@b().run(if(#==2,isLocal="F")))`),
      ...one(calls('A6.select(~)', "Subscriber in (13800000002, 13802568478) and isLocal = 'F'")),
    },
    121: { edits: { 5000000: 200000 }, ...one(totals('A1.cursor()', 'btx/voiceBill@z.btx', 'Length')) },
    133: { edits: { 5000000: 200000 }, ...one(where('btx/voiceBill@z.btx')('A5', 'Subscriber in ($given)', 'A2')) },
    159: { edits: { 'for 5000': 'for 165,175' }, ...one(counted('ctx/voiceBill.ctx', 110_000)) },
    172: one(where('ctx/voiceBill.ctx')('A4', 'Subscriber = 13801701672')),
    187: one(where('ctx/voiceBill.ctx')('A4', 'Subscriber = 13801701672')),
    222: { edits: { 'for 5000': 'for 3470,3480' }, ...one(counted('ctx/voiceBillDetail.ctx', 110_000)) },
    240: {
      before: (db) => db.sql(`update "ctx/voiceBillDetail.ctx" set Company = 'XABCDEX' where Subscriber % 9999 = 0`),
      ...one(detail('A1.icursor(;Length==7 && City=="Reno").fetch()', "Length = 7 and City = 'Reno'")),
    },
    266: one(subscriber),
    276: one(subscriber),
    290: one(subscriber),
    308: one(range),
    322: one(range),
    340: one(company),
    354: one(company),
    370: { edits: { 'for 10000': 'for 1' }, ...one(counted('ctx/employee.ctx', 100_000)) },
    395: {
      before: (db) =>
        db.sql(`update "ctx/employee.ctx" set city = 'Casper', height = 209, weight = 60,
          salary = case id % 3 when 0 then 25716 when 1 then 21765 else 23333 end where id % 5000 = 0`),
      ...one(staff('A1.icursor(like(name,"*Ada*") && height==170).fetch()', "name like '%Ada%' and height = 170")),
    },
    418: one(casper('A3')),
    434: one(staff('A3', 'height > 208 and weight < 70 and salary = 21765')),
    458: one(casper('A3')),
    472: one(casper('A5')),
    494: one(staff('A7', "city = 'Casper' and salary in (22222, 23333, 24444, 25555)")),
    520: { edits: { 'for 6000': 'for 1' }, ...one(counted('id_600m.ctx', 100_000)) },
    551: one(ids('A2.icursor(id==1000000000009,id_idx).fetch()', 'id = 1000000000009')),
    569: {
      edits: { 600000000: 100000 },
      before: spl(
        '=file("id_600m.ctx").reset@r(file("id_600m@r.ctx"))\n>file("id_600m@r.ctx").open().index(id_idx;id)',
      ),
      ...one(ids('A4', 'id in ($given)', 'A1'), ids('A8', 'id in ($given)', 'A1')),
    },
    596: one(ids('A2.icursor(id==1000000000009,id_data_idx).fetch()', 'id = 1000000000009')),
    637: { edits: { 'for 6000': 'for 1' }, before: remove('id_600m.ctx'), ...one(counted('id_600m.ctx', 100_000)) },
    668: { edits: { 'ctx\u00a0': 'ctx' }, ...one(ids('A2.icursor(id<1000000000003).fetch()', 'id < 1000000000003')) },
    684: { edits: { 600000000: 100000 }, ...one(ids('A7', 'id in ($given)', 'A5')) },
    731: {
      edits: { '"type_a",……,"type_z","type_1",……,"type_9","type_0"': types.map((type) => `"${type}"`).join() },
      ...one(
        ['A7.conj(~.import())', `select ${nid}, data from "multi_source.txt"`],
        ['A7(2).import()', `select ${nid} n, data from "multi_source.txt" where n % 4 = 1`],
      ),
    },
    778: one(['A1.conj(~.icursor(nid%1000==7,nid_idx).fetch())', `from (${zones}) where nid % 1000 = 7`]),
    793: one(['file("result_nid.txt").import@t()', `from (${zones}) where nid in ($given)`, 'A1']),
  },
};

const reno = (...cells) => cells.map((cell) => staff(cell, "level = 'two' and city = 'Reno'"));
const tall = (cell) => staff(cell, "level = 'one' and height = 180");
const listed = (cell, keys) => staff(cell, 'id in ($given)', keys);
const copyOf = (rows) => one([rows, 'from "txt/employee.txt"']);
const bySex = `select city, count(*) filter (sex = 'Male'), count(*) filter (sex = 'Female') from "ctx/employee.ctx"
  where level = 'one' and height < 180 group by 1`;
const everyRow = (cell) => [cell, 'select count(*) from "ctx/employee.ctx"'];
const channels = [
  "salary < 10123 and level = 'nine'",
  "level = 'two' and height = 183",
  "city = 'Reno' and weight > 95",
];

const traversal = {
  prepare: writeNames,
  listings: {
    9: { edits: { 'for 100': 'for 1' }, ...one(counted('txt/employee.txt', 100_000)) },
    33: copyOf('file("btx/employee.btx").import@b()'),
    41: copyOf('A2.import()'),
    49: copyOf('A2.import()'),
    75: copyOf('A2.import()'),
    99: { edits: { opene: 'open' }, expect: reno('A2', 'A5', 'A9', 'A12') },
    130: {
      before: spl('=file("btx/employee@z.btx").export@z(file("btx/employee.btx").cursor@b())'),
      expect: reno('A2', 'A7'),
    },
    156: one(tall('A5'), tall('A11')),
    182: { expect: ['A3', 'A6'].map((cell) => staff(cell, "salary < 10010 and name like '%d%'")) },
    209: { edits: { 1000000: 10000 }, ...one(['A1.sum()', 'select sum(k) from "txt/keys.txt" t(k)']) },
    227: one(listed('A5', 'A2')),
    249: one(listed('A4', 'A1.(~*10)')),
    266: one(listed('A5', 'A2')),
    294: one(listed('A5', 'A2')),
    318: one(['A4', bySex], ['A8', bySex]),
    353: one(everyRow('ctx_length_10'), everyRow('ctx_length_50000')),
    389: one(everyRow('A3'), everyRow('A6')),
    422: { expect: channels.flatMap((condition, at) => [6, 9].map((row) => staff('ABC'[at] + row, condition))) },
  },
};

const [people, sales, orders] = ['employees.ctx', 'employees.ctx.stable', 'orders.ctx.otable'].map(
  (name) => `"file/dw/${name}"`,
);
const both = `${sales} s join ${people} using (EID)`;
const students = '"file/dw/students.ctx"';
const lookedFor = `from ${people} where EID in (8136, 11247, 83372, 264, 8223, 826, 32758, 1341, 6255, 1983)`;

const compositeTables = {
  prepare: spl(`=file("file/dw/employees.ctx").create(#EID,Dept,Gender,Name)	=A1.attach(stable,OCount,OAmount)
>A1.append(20000.new(~:EID,["Sales","HR","R&D"](~%3+1):Dept,if(~%2==0,"F","M"):Gender,["Anne","Bob"](~%2+1):Name))
>B1.append(6000.(~*3).new(~:EID,~%9:OCount,~*2.5:OAmount))
=file("file/dw/orders.ctx").create(#EID)	=A4.attach(otable,#OID,Amount)
>A4.append(20000.new(~:EID)),B4.append(30000.new((~+1)\\2:EID,~:OID,~%50:Amount))`),
  listings: {
    5: one(
      ['B2', `from ${people}`],
      ['B3', `from ${sales}`],
      ['B4', `select EID, Dept, Gender, Name, OCount, OAmount from ${both}`],
    ),
    22: one(
      ['B3', `select EID, Name, Dept from ${people}`],
      ['B4', `from ${people} where Name like '%e'`],
      ['A5', `select EID, Name, OCount, OAmount from ${both}`],
    ),
    37: one(
      ['A5|B5', `from ${sales} where EID <= $given`, 'B5.max(EID)'],
      ['A6|B6', `from ${orders} where EID <= $given`, 'B6.max(EID)'],
    ),
    56: one(
      ['B5.([s.EID,o.OID])', `select EID, OID from ${sales} join ${orders} using (EID)`],
      ['B7', `select EID, count(*), sum(Amount) from ${sales} join ${orders} using (EID) group by 1`],
    ),
    78: one(['B4', lookedFor], ['B7', lookedFor]),
    101: {
      edits: { 'rand(4001)+1000': 'rand(41)+100' },
      expect: [
        ['B1.groups(City;count(1),sum(SID))', `select City, count(*), sum(SID) from ${students} group by 1`],
        ['(A7|B7).len()>0', 'select true'],
      ],
    },
    120: {
      edits: { '(1)})': '(1))' },
      expect: [2, 3].map((zone) => [
        `A${2 * zone + 1}.([School,SID])`,
        `select School, SID from ${students} where City = 'C${zone}' order by ID limit 100`,
      ]),
    },
    142: one(
      [
        'A4',
        `select EID, Dept, Name, Salary from ${people} join (select 1 EID, 10000 Salary union all select 147, 12000 union all select 179, 9800) v using (EID)`,
      ],
      ['A5', `select EID, Dept, Name, 12000 Salary from ${people} where EID = 147`],
    ),
  },
};

const straight = { '“': '"', '”': '"' };
const shipped = (rows, ...files) => ({
  edits: straight,
  expect: [
    [
      `${rows}.groups(date@o(OrderDate),A1(ShipVia);sum(Quantity),sum(Amount))`,
      `select OrderDate::date, ShipVia, sum(Quantity), sum(Amount::decimal(12,2))
       from (${files.map((file) => `from "${file}"`).join(' union all ')}) group by all`,
    ],
    [`${rows}.fetch().count(OrderDate<OrderDate[-1])`, 'select 0'],
  ],
});
const [inBin, inTable] = ['file("Orders_Time.btx").cursor@b()', 'file("Orders_Time.ctx").open().cursor()'];

const timeOrder = {
  prepare: spl(`=["Air","Rail","Road"]	>file("ShipVia.btx").export@b(A1.new(~:name))
for ["Orders.txt","Orders_add.txt"]	=20000.new("c"/(~%90):CustomerID,elapse@s(datetime(2018+#A2,1,1,0,0,0),~*7919%30000000):OrderDate,"p"/(~%7):ProductID,~%20:Quantity,"box":Unit,decimal("1.25"):Price,Price*Quantity:Amount,~%9:EmployeeID,"e":EmployeeName,A1(~%3+1):ShipVia)	>file(A2).export@t(B2)`),
  listings: {
    16: shipped(inBin, 'Orders.txt'),
    25: shipped(inBin, 'Orders.txt', 'Orders_add.txt'),
    41: shipped(inTable, 'Orders.txt'),
    53: shipped(inTable, 'Orders.txt', 'Orders_add.txt'),
  },
};

const cards = (...cells) => ({
  after: 5,
  expect: cells.map((cell) => [cell, 'select count(*) from "temp/cardInfo.txt"']),
});
const segment = (cell) => [cell, 'from "temp/cardInfo.txt" where n >= $given order by n limit 9000', `${cell}(1).n`];
const callsIn = (when) => `select count(*) from orcl.callrecorda where strftime(calltime, '%Y%m') like '${when}%'`;
const PERIODS = [2015, 201501, 201502, 201503, 2016, 201601, 201602, 201603];
const periods = (cell) => PERIODS.map((when, at) => [`${cell}(${at + 1}).data`, callsIn(when)]);
/** The articles' no-break spaces are no spaces to a database. */
const spaces = { '\u00a0': ' ' };
const orderMonths = (table) => `select year(ordertime) y, month(ordertime) m, amount from ${table}`;

const parallelSources = {
  async prepare(db) {
    const outside = await PGlite.create();
    await outside.exec(`create table callrecord as
        select n, timestamp '2015-01-01' + n * interval '5 hours' as calltime from generate_series(1, 3000) n;
      create view callrecorda as select * from callrecord;
      create table orders as select calltime as ordertime, n as amount from callrecord`);
    // The last listing reads names as Oracle gives them.
    const session = await pglite(outside).open();
    async function* query(sql, ...rest) {
      for await (const { columns, rows } of session.query(sql, ...rest))
        yield { columns: columns.map((column) => ({ ...column, name: column.name.toUpperCase() })), rows };
    }
    db.connect('orcl', { open: () => ({ ...session, query }) });
    await db.spl(`=file("temp/cardInfo.txt").export@t(to(100001,190000).new(~:n,"name":name))
=file("orders.ctx").create(#ORDERTIME,AMOUNT).append(900.new(elapse(datetime("2013-01-01"),~):ORDERTIME,~:AMOUNT))`);
    return () => outside.close();
  },
  listings: {
    5: one(segment('A2'), segment('A3')),
    21: cards('A6'),
    26: cards('A7'),
    34: cards('A8'),
    44: cards('A12'),
    48: cards('A16'),
    60: { edits: spaces, ...one(['A3', 'from orcl.callrecord']) },
    68: { edits: spaces, ...one(['A11', 'from orcl.callrecord']) },
    88: { edits: spaces, expect: periods('A11') },
    104: { edits: spaces, after: 88, expect: periods('A17') },
    120: {
      edits: spaces,
      ...one([
        'A7',
        `select y, m, sum(amount) from (${['orcl.orders', '"orders.ctx"'].map(orderMonths).join(' union all ')}) group by all`,
      ]),
    },
  },
};

export const ARTICLES = [indexSearch, traversal, compositeTables, timeOrder, parallelSources];
