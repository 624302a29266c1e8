// The look-ups of each keyed table. Each has:
//   sql                  with a ? for each parameter, and `sqlite` where SQLite must be asked differently
//   draw(rand, rows)     the parameters of one run
//   method               the table method that does the same, if there is one
//   runs                 [warm-up, timed], where the usual numbers would take too long

import { account } from '../data/accounts.mjs';
import { pick, range, stringMaker, timestamp } from '../data/random.mjs';
import { CITIES } from '../data/uniform.mjs';

/** The first account from a random place on that has a value in `column`. */
function someAccount(rand, rows, column = 'id') {
  for (let n = rand(rows); ; n++) {
    const row = account(1 + (n % rows), rows);
    if (row[column] !== null) return row;
  }
}

const KEYS = {
  employee: ['id', (rand, rows) => 1 + rand(rows)],
  voicebill: ['Subscriber', (rand, rows) => 13_800_000_001 + rand(rows)],
  kv: ['id', (rand, rows) => 1_000_000_000_001 + rand(rows)],
  // One address in ten belongs to nobody.
  accounts: ['email', (rand, rows) => account(1 + rand(rows) + (rand(10) ? 0 : rows), rows).email],
};

export function byKeys(table, count) {
  const [column, drawKey] = KEYS[table];
  const one = count === 1;
  return {
    name: one ? 'one-key' : `${count}-keys`,
    sql: `select * from ${table} where ${column} ${one ? '= ?' : `in (${range(count, () => '?')})`}`,
    draw: (rand, rows) => range(count, () => drawKey(rand, rows)),
    method: one ? 'find' : 'findMany',
    runs: one ? undefined : count > 1000 ? [4, 11] : [100, 101],
  };
}

export function keyRange(table) {
  const [column, drawKey] = KEYS[table];
  return {
    name: 'key-range',
    sql: `select * from ${table} where ${column} between ? and ?`,
    draw(rand, rows) {
      const first = drawKey(rand, rows);
      return [first, first + 14];
    },
  };
}

export const capitals = (rand, length) => stringMaker(rand, 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', length)();
const salary = (rand) => 10_000 + rand(20_000);

export const LOOKUPS = {
  employee: [
    byKeys('employee', 100),
    {
      name: 'two-conditions',
      sql: 'select * from employee where city = ? and salary = ?',
      draw: (rand) => [pick(rand, CITIES), salary(rand)],
      runs: [100, 101],
    },
    {
      name: 'three-conditions',
      sql: 'select * from employee where height > ? and weight < ? and salary = ?',
      draw: (rand) => [208, 70, salary(rand)],
      runs: [100, 101],
    },
  ],
  voicebill: [
    byKeys('voicebill', 1),
    byKeys('voicebill', 50),
    keyRange('voicebill'),
    {
      name: 'substring',
      sql: 'select * from voicebill where Company like ?',
      sqlite: 'select * from in_company where Company like ?',
      draw: (rand) => [`%${capitals(rand, 5)}%`],
      runs: [100, 101],
    },
  ],
  kv: [byKeys('kv', 1), byKeys('kv', 10_000)],
  // What the service's sign-in, team and support pages would ask.
  accounts: [
    byKeys('accounts', 1),
    byKeys('accounts', 50),
    byKeys('accounts', 10_000),
    {
      name: 'autocomplete',
      sql: 'select email, name from accounts where email >= ? and email < ? order by email limit 10',
      draw(rand, rows) {
        const typed = someAccount(rand, rows).email.slice(0, 3 + rand(6));
        return [typed, `${typed}\u{10ffff}`];
      },
    },
    {
      name: 'by-phone',
      sql: 'select * from accounts where phone = ?',
      draw: (rand, rows) => [someAccount(rand, rows, 'phone').phone],
    },
    {
      name: 'newest-in-team',
      sql: 'select email, name, signed_up from accounts where team = ? order by signed_up desc limit 20',
      draw: (rand, rows) => [someAccount(rand, rows, 'team').team],
      runs: [100, 101],
    },
    {
      name: 'team-and-plan',
      sql: 'select * from accounts where team = ? and plan = ?',
      draw: (rand, rows) => [someAccount(rand, rows, 'team').team, 'plus'],
      runs: [100, 101],
    },
    {
      name: 'never-came-back',
      sql: 'select * from accounts where signed_up >= ? and signed_up < ? and plan = ? and last_seen is null',
      draw(rand, rows) {
        const from = someAccount(rand, rows).signed_up;
        return [from, timestamp(Date.parse(`${from}Z`) / 1000 + 6 * 3600), 'free'];
      },
      runs: [100, 101],
    },
    {
      name: 'part-of-name',
      sql: 'select email, name, country from accounts where name like ?',
      // SQLite's LIKE ignores the case of ASCII letters, and its GLOB does not. The trigram index serves both.
      sqlite: `select email, name, country from in_name where name glob replace(?, '%', '*')`,
      draw: (rand, rows) => [`%${someAccount(rand, rows).name.slice(1, 12)}%`],
      runs: [30, 51],
    },
  ],
};
