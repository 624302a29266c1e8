// Three tables whose columns are uniform and independent, in ASCII that needs no quoting.
// Each `lines(rand)` returns a function from row number (1..) to CSV line.

import { clockTimes, dates, pick, stringMaker, words } from './random.mjs';

// The female and male endings differ, so no first name is in both lists.
const FEMALE = words(1, 1000, ['na', 'la', 'ra', 'sie', 'dy', 'beth']);
const MALE = words(2, 1000, ['n', 'rt', 'ld', 'mo', 'ck', 'vis']);
const FIRST = [...FEMALE, ...MALE];
const LAST = words(3, 1000, ['son', 'man', 'ley', 'ler', 'rd', 'tt', 'ski', 'z']);
export const CITIES = words(4, 1000, ['ton', 'ville', 'burg', 'field', 'port', 'mont'], ['Reno', 'Casper']);
const LEVELS = 'one two three four five six seven eight nine ten'.split(' ');

export const employee = {
  rows: 10_000_000,
  columns: {
    id: 'integer',
    name: 'text',
    sex: 'text',
    city: 'text',
    birthday: 'date',
    salary: 'integer',
    level: 'text',
    height: 'integer',
    weight: 'integer',
    company: 'text',
  },
  lines(rand) {
    const birthdays = dates('1970-01-01', 10_957); // to 1999-12-31
    return (n) => {
      const first = rand(FIRST.length);
      const name = `${FIRST[first]} ${pick(rand, LAST)}`;
      const sex = first < FEMALE.length ? 'Female' : 'Male';
      const city = pick(rand, CITIES);
      const birthday = pick(rand, birthdays);
      const salary = 10_000 + rand(20_000);
      const level = pick(rand, LEVELS);
      const height = 160 + rand(50);
      const weight = 50 + rand(50);
      const company = `${pick(rand, FIRST)}&${pick(rand, LAST)} Co. Ltd`;
      return `${n},${name},${sex},${city},${birthday},${salary},${level},${height},${weight},${company}`;
    };
  },
};

export const voicebill = {
  rows: 5_000_000,
  columns: {
    Subscriber: 'bigint',
    Time: 'timestamp',
    Length: 'integer',
    isLocal: 'boolean',
    City: 'text',
    Company: 'text',
  },
  lines(rand) {
    const days = dates('2019-01-10', 10);
    const clock = clockTimes();
    const capitals = stringMaker(rand, 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', 14);
    return (n) => {
      const time = `${pick(rand, days)} ${pick(rand, clock)}`;
      const length = 1 + rand(3600);
      const isLocal = pick(rand, 'TF');
      return `${13_800_000_000 + n},${time},${length},${isLocal},${pick(rand, CITIES)},${capitals()} Co. Ltd`;
    };
  },
};

export const kv = {
  rows: 1_000_000,
  columns: { id: 'bigint', data: 'text' },
  lines(rand) {
    const data = stringMaker(rand, '0123456789abcdefghijklmnopqrstuvwxyz', 180);
    return (n) => `${1_000_000_000_000 + n},${data()}`;
  },
};
