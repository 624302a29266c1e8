// The work of esProc's articles as scripts, each with the SQL that gives the same rows.
//
// `esproc` is esProc's time in ms, from another run. `good` names the good form of a slow one. `draw` gives each run's
// parameters. `setUp` is a first row that is not timed, and `scales` asks for a run on one thread too.

import { pick } from '../data/random.mjs';
import { CITIES } from '../data/uniform.mjs';

const STAFF = 'file("employee.ctx").open()';
const FIELDS = '#id,name,sex,city,birthday,salary,level,height,weight,company';
const RENO = 'level=="two" && city=="Reno"';
const staff = (condition, table = 'employee.ctx') => `select * from "${table}" where ${condition}`;
const reno = staff("level = 'two' and city = 'Reno'");

const ids = (rand, rows) => ({ keys: Array.from({ length: 100 }, () => 1 + rand(rows / 10)) });
const listed = ({ keys }) => staff(`id in (${keys.map((key) => 10 * key)})`);
const ofKeys = (name, script, more) => ({ name, script, sql: listed, draw: ids, ...more });

const BY_SEX = 'groups(city;count(sex=="Male"):Male,count(sex=="Female"):Female)';
const bySex = `select city, count(*) filter (sex = 'Male') Male, count(*) filter (sex = 'Female') Female
  from "employee.ctx" where level = 'one' and height < 180 group by city order by city`;
const rowCount = 'select count(*) from "employee.ctx"';
const byTerms = staff("salary < 10010 and name like '%d%'");
const tall = staff("level = 'one' and height = 180");
const CHANNELS = ['salary<10123 && level=="nine"', 'level=="two" && height==183', 'city=="Reno" && weight>95'];
const asSql = (condition) => staff(condition.replaceAll('==', '=').replaceAll('"', "'").replace('&&', 'and'));
const inMemory = {
  setUp: `=${STAFF}.import(id,name,salary)`,
  sql: byTerms.replace('*', 'id, name, salary'),
  isInMemory: true,
};

const CALLS = 'file("voicebill.ctx").open()';
const calls = (condition) => `select * from "voicebill.ctx" where ${condition}`;
const subscriber = (rand, rows) => ({ key: 13_800_000_001 + rand(rows) });
const ofSubscriber = { sql: calls('Subscriber = $key'), draw: subscriber, runs: 300 };

/** For each table: the scripts that store it, which run once, and then those that read it. */
export const SCRIPTS = {
  employee: {
    once: [
      {
        name: '2: 1.3, CSV to a composite table',
        script: `>file("employee.ctx").create@y(${FIELDS}).append(file("employee.csv").cursor@tc())`,
        esproc: 13_500,
      },
      {
        name: '2: 1.2, CSV to a bin file',
        script: '>file("employee.btx").export@b(file("employee.csv").cursor@tc())',
        esproc: 8900,
      },
    ],
    repeated: [
      { name: '2: 2.1, a filter in the cursor', script: `=${STAFF}.cursor(;${RENO}).fetch()`, sql: reno, esproc: 680 },
      { name: '2: 2.1, the same with `@m`', script: `=${STAFF}.cursor@m(;${RENO};4).fetch()`, sql: reno, esproc: 380 },
      {
        name: '2: 2.2, `select` after `cursor()`',
        script: `=${STAFF}.cursor@m(;;4).select(${RENO}).fetch()`,
        sql: reno,
        good: '2: 2.1, the same with `@m`',
      },
      {
        name: '2: 2.2, the bin file with `@m`',
        script: `=file("employee.btx").cursor@bm(;4).select(${RENO}).fetch()`,
        answersAs: reno,
        esproc: 1190,
        scales: true,
      },
      {
        name: '2: 2.3, `fork`',
        script: `=${STAFF}\nfork to(4)\t=A1.cursor(;level=="one" && height==180;A2:4).fetch()\n=A2.conj()`,
        sql: tall,
      },
      {
        name: 'The bin file by `fork`',
        script: 'fork to(2)\t=file("employee.btx").cursor@b(;A1:2).total(sum(salary))\n=A1.sum()',
        answersAs: 'select sum(salary) from "employee.ctx"',
        scales: true,
      },
      { name: '2: 3.1, a good order', script: '=A1.select(salary<10010 && like(name,"*d*"))', ...inMemory },
      {
        name: '2: 3.1, a poor order',
        script: '=A1.select(like(name,"*d*") && salary<10010)',
        ...inMemory,
        good: '2: 3.1, a good order',
      },
      ofKeys('2: 3.5, `pos@b`', `=keys.(~*10).sort()\n=${STAFF}.cursor(;A1.pos@b(id)).fetch()`, { esproc: 640 }),
      ofKeys('2: 3.3, `pos`', `=keys.(~*10)\n=${STAFF}.cursor(;A1.pos(id)).fetch()`, { good: '2: 3.5, `pos@b`' }),
      ofKeys('2: 3.4, a set in the filter', `=${STAFF}.cursor(;keys.(~*10).pos(id)).fetch()`, {
        good: '2: 3.5, `pos@b`',
      }),
      ofKeys('2: 3.6, `switch@i`', `=keys.(~*10).sort()\n=${STAFF}.cursor().switch@i(id,A1).fetch()`),
      {
        name: '2: 4.1, counts by city',
        script: `=${STAFF}.cursor(city,sex;level=="one" && height<180).${BY_SEX}`,
        sql: bySex,
        esproc: 750,
      },
      {
        name: '2: 4.1, the same after `select`',
        script: `=${STAFF}.cursor().select(level=="one" && height<180).${BY_SEX}`,
        sql: bySex,
        good: '2: 4.1, counts by city',
      },
      { name: '2: 5.2, `skip`', script: `=${STAFF}.cursor().skip()`, sql: rowCount, runs: 300 },
      {
        name: '2: 5.2, `fetch().len()`',
        script: `=${STAFF}.cursor(#1;).fetch().len()`,
        sql: rowCount,
        runs: 300,
        good: '2: 5.2, `skip`',
      },
      {
        name: '2: 6.1, three channels',
        script: `=${STAFF}.cursor()\n${CHANNELS.map((test) => `=channel(A1).select(${test}).fetch()`).join('\t')}
for A1,100000\n=[A2:C2].conj(~.result())`,
        sql: CHANNELS.map(asSql).join(' union all '),
        esproc: 3660,
      },
      {
        name: '5: counting the CSV with `@m`',
        script: '=file("employee.csv").cursor@tcm().total(count(1))',
        answersAs: rowCount,
        esproc: 2480,
        scales: true,
      },
      { name: '1: 2.11, a sorted index', script: `>${STAFF}.index(salary_idx;salary)`, esproc: 14_400, isOnce: true },
      { name: '1: 2.11, a hash index', script: `>${STAFF}.index(city_idx:1;city)`, esproc: 17_300, isOnce: true },
      {
        name: '1: 3.2, two indexes',
        before: `>${STAFF}.index@3(city_idx).index@3(salary_idx)`,
        script: `=${STAFF}.icursor(;city==place && salary==pay).fetch()`,
        sql: staff('city = $place and salary = $pay'),
        draw: (rand) => ({ place: pick(rand, CITIES), pay: 10_000 + rand(20_000) }),
        runs: 100,
        esproc: 48,
      },
    ],
  },
  voicebill: {
    once: [
      {
        name: 'The call records',
        script: `>file("voicebill.ctx").create@y(#Subscriber,Time,Length,isLocal,City,Company).append(file("voicebill.csv").cursor@tc())
>${CALLS}.index@w(company_idx;Company)`,
      },
      {
        name: '1: 2.1, generated rows',
        script: `=file("made.ctx").create@y(#Subscriber,Time,Length,isLocal,City,Company)\t=cities\t=B1.len()
for rows\\10000\t=to((A2-1)*10000+1,A2*10000).new(13800000000+~:Subscriber,datetime(1547123785410+rand(864000000)):Time,rand(3600)+1:Length,rands("TF",1):isLocal,B1(rand(C1)+1):City,rands("ABCDEFGHIJKLMNOPQRSTUVWXYZ",14)+" Co. Ltd":Company)
\t>A1.append(B2.cursor())`,
        draw: (_, rows) => ({ rows, cities: CITIES }),
        generates: true,
      },
    ],
    repeated: [
      { name: '1: 1.3.3, `T.find`', script: `=${CALLS}.find(key)`, ...ofSubscriber, esproc: 6 },
      { name: '1: 2.4, `icursor`', script: `=${CALLS}.icursor(;Subscriber==key).fetch()`, ...ofSubscriber },
      {
        name: '1: 2.6, a range',
        script: `=${CALLS}.icursor(;Subscriber>=key && Subscriber<=key+14).fetch()`,
        ...ofSubscriber,
        sql: calls('Subscriber between $key and $key + 14'),
      },
      {
        name: '1: 2.8, a text index',
        script: `=${CALLS}.icursor(like(Company,"*"+word+"*")).fetch()`,
        sql: calls("Company like '%' || $word || '%'"),
        draw: (rand) => ({ word: String.fromCharCode(...Array.from({ length: 5 }, () => 65 + rand(26))) }),
        runs: 100,
      },
    ],
  },
  kv: {
    once: [
      {
        name: 'The keys and values',
        script: `=file("kv.ctx").create@ry(#id,data).append(file("kv.csv").cursor@tc(id,data:string))\n>A1.index(id_idx;id)`,
      },
    ],
    repeated: [
      {
        name: '1: 5.3, 10,000 keys',
        before: '>file("kv.ctx").open().index@3(id_idx)',
        script: '=file("kv.ctx").open().icursor(keys.contain(id),id_idx).fetch()',
        sql: ({ keys }) => staff(`id in (${keys})`, 'kv.ctx'),
        draw: (rand, rows) => ({ keys: Array.from({ length: 10_000 }, () => 1e12 + 1 + rand(rows)).sort() }),
        runs: 15,
        esproc: 31,
      },
    ],
  },
};
