// A service's user accounts in the order they signed up, to be keyed by e-mail address: skew, nulls and five scripts.

import { makeRand, pick, range, skewed, timestamp, uniform, words } from './random.mjs';

const START = Date.parse('2016-01-01') / 1000;
const SECONDS = 300_000_000;
/** Teams follow Zipf's law from this rank on, which leaves the largest with a few thousand members. */
const FIRST_TEAM = 50;

const capitalised = (word) => word[0].toUpperCase() + word.slice(1);

function names(seed, count, syllables, least) {
  const rand = makeRand(seed);
  return range(count, () => capitalised(range(least + rand(2), () => pick(rand, syllables)).join('')));
}

const script = (seed, syllables, least) => ({
  given: names(seed, 1500, syllables, least),
  family: names(seed + 1, 20_000, syllables, least + 1),
});

const LATIN = {
  given: words(20, 3000, ['a', 'o', 'n', 'el', 'ie', 'us', 'é', 'ían']),
  family: words(21, 40_000, ['son', 'er', 'ez', 'ini', 'ová', 'ström', 'oğlu', 'ski', 'mann', 'ière', 'ton', 's']),
};
const OTHER_SCRIPTS = [
  script(22, [...'王李张刘陈杨黄赵吴周山田中村佐藤木川小林子美太郎明华伟芳秀英'], 1),
  script(24, 'ан ва ми ко ло на ров ев ин се да ри ша те зо гу ль ки'.split(' '), 2),
  script(26, 'ال مح مد عب سل يم حس ين فا طم خا لد نو ري زي كر'.split(' '), 2),
  script(28, 'πα νι κο λα ος δη μη τρ γι αν ου ελ έν θε'.split(' '), 2),
];
const DOMAINS = words(30, 20_000, ['mail', 'net', 'corp', 'post']).map((word) => `${word.toLowerCase()}.example`);
const CITIES = words(31, 8000, ['ton', 'burg', 'ville', 'købing', 'ów', 'ão']);
const VOCABULARY = [...words(32, 4000, ['ing', 'er', 'ist', 's']), 'café', '写真', 'музыка', '🚲'];
const PLANS = ['free', 'plus', 'team', 'enterprise'];
const COUNTRIES = 'US IN BR DE JP GB FR CN MX ID TR ES IT PL UA EG KR CA NL SE GR CZ VN TH NZ IS'.split(' ');

/** Row `n` of `rows`. It depends on nothing else, so look-ups can ask for values that are in the table. */
export function account(n, rows) {
  const rand = makeRand(n);
  const popular = (list) => list[skewed(rand, list.length)];
  const sometimes = (percent, make) => (rand(100) < percent ? make() : null);
  const { given, family } = rand(100) < 80 ? LATIN : popular(OTHER_SCRIPTS);
  const name = `${popular(given)} ${popular(family)}`;
  const handle = rand(10) ? `${popular(LATIN.given)}.${popular(LATIN.family)}` : name.replace(' ', '.');
  // Multiplying by an odd number maps distinct rows to distinct tags.
  const tag = (Math.imul(n, 0x9e3779b1) >>> 0).toString(36);
  const gap = Math.floor(SECONDS / rows);
  const signedUp = START + n * gap + rand(gap);
  return {
    email: `${handle.toLowerCase()}.${tag}@${popular(DOMAINS)}`,
    id: n,
    name,
    country: sometimes(96, () => popular(COUNTRIES)),
    city: sometimes(70, () => popular(CITIES)),
    phone: sometimes(60, () => `+${1 + skewed(rand, 98)} ${100 + skewed(rand, 900)} ${1_000_000 + rand(9_000_000)}`),
    team: sometimes(70, () => Math.floor(FIRST_TEAM * (rows / 10 / FIRST_TEAM) ** uniform(rand))),
    plan: rand(4) ? PLANS[0] : popular(PLANS),
    signed_up: timestamp(signedUp),
    last_seen: sometimes(85, () => timestamp(signedUp + skewed(rand, 30_000_000))),
    balance: sometimes(35, () => skewed(rand, 500_000) / 100),
    bio: sometimes(25, () => range(3 + skewed(rand, 40), () => popular(VOCABULARY).toLowerCase()).join(' ')),
  };
}

export const accounts = {
  rows: 2_000_000,
  columns: {
    email: 'text',
    id: 'integer',
    name: 'text',
    country: 'text',
    city: 'text',
    phone: 'text',
    team: 'integer',
    plan: 'text',
    signed_up: 'timestamp',
    last_seen: 'timestamp',
    balance: 'double',
    bio: 'text',
  },
  lines: (_rand, rows) => (n) => Object.values(account(n, rows)).join(','),
};
