// Runs the examples of the README and of docs/, and follows their links. A line that ends in `// => value` must give that.

import assert from 'node:assert/strict';
import { execSync } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { after, test } from 'node:test';
import { PGlite } from '@electric-sql/pglite';
import { transformSync } from 'esbuild';
import * as quern from 'quern';
import * as connectors from 'quern/connectors';
import { ROOT } from '../../scripts/shell.mjs';
import { serve } from '../support/server.mjs';

const PAGES = ['README.md', 'CHANGELOG.md', ...readdirSync(join(ROOT, 'docs')).map((file) => `docs/${file}`)].filter(
  (file) => file.endsWith('.md'),
);
const STAFF = `id,name,city,zip,level,salary,pay,hired,day,region,shop,amount,total,height
1,Ada,Oslo,0150,two,52000,5200,2021-03-04,2024-01-02,north,1,150,15,170
2,Anna,Oslo,0151,two,58000,5800,2022-05-06,2019-03-04,north,2,250,25,165
42,Bo,Reno,8950,one,47000,4700,2019-07-08,2024-05-06,west,1,50,5,175
`;
/** What the examples take as given. One that makes such a table itself is not given it. */
const TABLES = {
  employee: {},
  customers: {},
  people: { key: 'id' },
  sales: { zoneBy: 'year(day)' },
  orders: { key: 'id' },
  payments: { orderBy: 'id' },
};

const folder = mkdtempSync(join(tmpdir(), 'quern-docs-'));
const server = await serve({ mounts: { '/': folder } });
process.chdir(folder);
after(async () => {
  await server.close();
  process.chdir(ROOT);
  rmSync(folder, { recursive: true });
});

const read = (page) => readFileSync(join(ROOT, page), 'utf8');
const blocksOf = (page, languages) =>
  [...read(page).matchAll(new RegExp(`^\`\`\`(?:${languages})\\n(.*?)^\`\`\``, 'gms'))].map(([, code]) => code);

async function givenFor(t, code) {
  const [db, file] = [await quern.open({ storage: 'memory' }), new Blob([STAFF])];
  t.after(() => db.close());
  for (const [name, options] of Object.entries(TABLES))
    if (!code.includes(`import('${name}'`)) await db.import(name, file, options);
  const parquetBytes = await new Response(
    await db.export({ sql: 'from customers' }, { format: 'parquet' }),
  ).arrayBuffer();
  await db.files.write('in/t.parquet', parquetBytes);
  writeFileSync('t.parquet', new Uint8Array(parquetBytes));
  const database = code.includes('pglite(') ? await PGlite.create() : undefined;
  if (database) t.after(() => database.close());
  await database?.exec(
    "create table orders (id int, amount int, day date); insert into orders values (1, 5, '2024-01-02')",
  );
  const corrected = new Blob([STAFF.replace(/^2,.*\n/m, '')]);
  return {
    db,
    file,
    parquetBytes,
    database,
    corrected,
    orders: file,
    lines: [{ id: 1, qty: 2 }],
    today: '2024-01-02',
    since: '2020-01-01',
  };
}

async function runScript(t, code) {
  const checked = code
    .replace(/^import (\{.*\}) from ('.*');/gm, 'const $1 = modules[$2];')
    .replace(/^(.*); \/\/ => (.*)$/gm, ';assert.deepEqual($1, $2);')
    .replaceAll('https://example.org', server.url);
  const open = async (options) => {
    const db = await quern.open(options);
    t.after(() => db.close());
    return db;
  };
  const modules = { quern: { ...quern, open }, 'quern/connectors': connectors };
  const given = { ...(await givenFor(t, code)), modules, assert, console: { log() {}, table() {} } };
  const body = transformSync(`async function example() {${checked}\n}`, { loader: 'ts' }).code;
  await new Function(...Object.keys(given), `${body}; return example();`)(...Object.values(given));
}

for (const page of PAGES) {
  for (const [at, code] of blocksOf(page, 'js|ts').entries())
    test(`${page}, example ${at + 1}`, (t) => runScript(t, code));
  for (const [at, sql] of blocksOf(page, 'sql').entries()) {
    test(`${page}, query ${at + 1}`, async (t) => {
      const { db } = await givenFor(t, sql);
      assert.ok((await db.sql(sql, sql.includes('$level') ? { level: 'two' } : [])).columns.length > 0);
    });
  }
}

test('the commands of docs/cli.md', () => {
  const cwd = mkdtempSync(join(folder, 'cli-'));
  writeFileSync(join(cwd, 'staff.csv'), STAFF);
  writeFileSync(join(cwd, 'a.jsonl'), '{"a":1}\n{"a":2}\n');
  const env = { ...process.env, NODE: process.execPath, CLI: join(ROOT, 'dist/cli.js') };
  const script = blocksOf('docs/cli.md', 'sh')[0].replaceAll('npx quern', '"$NODE" "$CLI"');
  const printed = execSync(`set -e\n${script}`, { cwd, env, encoding: 'utf8', stdio: 'pipe' });
  assert.match(printed, /Oslo,5500.*\n2\r?\n$/s);
  assert.ok(existsSync(join(cwd, 'rich.parquet')));
});

test('every link leads to a file and a heading', () => {
  const anchorsOf = (page) =>
    [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      return existsSync(join(ROOT, target)) && (!anchor || anchorsOf(target).includes(anchor))
        ? []
        : [`${page}: ${link}`];
    }),
  );
  assert.deepEqual(broken, []);
});
