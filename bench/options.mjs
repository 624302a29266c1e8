import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { TABLES } from './data/tables.mjs';
import { isPeer, MODES } from './engines/modes.mjs';
import { QUERIES } from './queries/index.mjs';
import { LOOKUPS } from './queries/lookups.mjs';
import { GROUPS, SUITES } from './suites/index.mjs';

const names = (items) => items.map(({ name }) => name);
const beside = (path) => fileURLToPath(new URL(path, import.meta.url));

const listing = (title, groups, namesOf) =>
  [title, ...Object.entries(groups).map(([group, items]) => `  ${group}: ${namesOf(items).join(', ')}`)].join('\n');

export const USAGE = `Usage: node bench/run.mjs [options]

  --suites A,B    suites or groups of them, as listed below (default: all, or scans and lookups with --queries)
  --tables A,B    ${Object.keys(TABLES).join(', ')}
  --queries A,B   scans and look-ups by name, as listed below
  --modes A,B     ${names(MODES).join(', ')}
  --rows N        rows in each generated table, such as 1e5 (default: its full size)
  --runs N        warm runs of each scan (default: 5)
  --alone         run Quern only
  --saved         run Quern only, against the peers' figures and answers from earlier runs
  --profile       run Quern only, and profile its workers in each load, index build, scan and look-up
  --cache DIR     where generated CSV files are kept (default: $QUERN_BENCH_CACHE, or bench/cache)
  --dist DIR      the built package (default: dist)
  --timeout S     seconds allowed for each step (default: 120)
  --minutes N     the length of the soak (default: 20)

${listing('Suites', GROUPS, Object.keys)}
${listing('Scans', QUERIES, names)}
${listing('Look-ups', LOOKUPS, names)}`;

const STRINGS = ['suites', 'tables', 'queries', 'modes', 'rows', 'runs', 'cache', 'dist', 'timeout', 'minutes'];
const SWITCHES = ['alone', 'saved', 'profile', 'help'];

/** Reads the command line, and throws if it is wrong. */
export function readOptions(args) {
  const { values } = parseArgs({
    args,
    options: Object.fromEntries([
      ...STRINGS.map((flag) => [flag, { type: 'string' }]),
      ...SWITCHES.map((flag) => [flag, { type: 'boolean' }]),
    ]),
  });
  if (values.help) return { help: true };

  const list = (flag, known, fallback = known) => {
    const chosen = values[flag]?.split(',');
    const unknown = chosen?.find((name) => !known.includes(name));
    if (unknown !== undefined) throw new Error(`--${flag} has no "${unknown}". Choose from: ${known.join(', ')}`);
    return chosen ?? fallback;
  };
  const whole = (flag) => {
    if (values[flag] === undefined) return undefined;
    const value = Number(values[flag]);
    if (!Number.isInteger(value) || value < 1) throw new Error(`--${flag} takes a whole number above zero`);
    return value;
  };

  const dist = resolve(values.dist ?? beside('../dist'));
  const alone = values.alone || values.saved || values.profile;
  const modes = list('modes', names(MODES.filter((mode) => !(alone && isPeer(mode)))));
  const peers = names(MODES.filter(isPeer));
  if (modes.some((name) => !peers.includes(name)) && !existsSync(join(dist, 'index.js'))) {
    throw new Error(`${dist} holds no built package. Run \`npm run build\`, or name one with --dist.`);
  }
  const suites = list('suites', Object.keys({ ...GROUPS, ...SUITES }), values.queries && ['scans', 'lookups']);
  return {
    suites: suites.flatMap((name) => (name in GROUPS ? Object.keys(GROUPS[name]) : name)),
    tables: list('tables', Object.keys(TABLES)),
    queries: list('queries', [...new Set(names([QUERIES, LOOKUPS].flatMap(Object.values).flat()))]),
    modes,
    needsPeers: modes.some((name) => peers.includes(name)),
    rows: whole('rows'),
    runs: whole('runs') ?? 5,
    minutes: whole('minutes') ?? 20,
    saved: values.saved ?? false,
    profile: values.profile ?? false,
    cache: resolve(values.cache ?? process.env.QUERN_BENCH_CACHE ?? beside('cache')),
    dist,
    timeoutMs: (whole('timeout') ?? 120) * 1000,
  };
}
