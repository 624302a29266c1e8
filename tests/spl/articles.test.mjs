// Runs each listing of esProc's five articles, and checks it against SQL. The articles are not Quern's to ship, so they
// are read from QUERN_ARTICLES, or else from ../shared/spl/articles.

import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, test } from 'node:test';
import { open } from 'quern';
import { ROOT } from '../../scripts/shell.mjs';
import { ARTICLES } from './articles.mjs';

const folder = resolve(ROOT, process.env.QUERN_ARTICLES ?? '../shared/spl/articles');
const skip = !existsSync(folder) && 'the articles are not here; set QUERN_ARTICLES to their folder';

/** The rows of each listing, by the line at which it begins. A row is at the place that its number gives. */
function listingsOf(text) {
  const [lines, listings] = [text.split('\n'), new Map()];
  let rows;
  lines.forEach((line, at) => {
    // Two rows of the last article are printed with each cell on a line of its own.
    const whole = /^\d+$/.test(line) && lines[at + 2]?.startsWith('=') ? `${line}\t${lines[at + 2]}` : line;
    const [, number, cells] = /^(\d+)(?:\t| (?=[=>]))(.*)/.exec(whole) ?? [];
    const isHeader = /^\t?A(\t[B-D])*$/.test(line);
    if (isHeader || (!rows && /^(=|fork)/.test(cells))) {
      rows = [];
      listings.set(at + 1, rows);
    }
    if (rows && number) rows[number - 1] = cells;
    else if (!isHeader) rows = undefined;
  });
  return listings;
}

function edited(script, edits) {
  return Object.entries(edits).reduce((text, [from, to]) => {
    assert.ok(text.includes(from), `the listing has no ${from}`);
    return text.replaceAll(from, to);
  }, script);
}

/** Rows as lists of values, in an order of their own. */
function comparable(value) {
  const rows = [value ?? []].flat().map((row) => (typeof row === 'object' ? Object.values(row) : [row]));
  return rows.map((row) => JSON.stringify(row)).sort();
}

for (const [index, { prepare, params, listings: checks }] of ARTICLES.entries()) {
  describe(`article ${index + 1}`, { skip }, async () => {
    const listings = listingsOf(readFileSync(join(folder, readdirSync(folder).sort()[index]), 'utf8'));
    let db, cleanUp;

    test('every listing has a check', async () => {
      db = await open({ storage: 'memory', threads: 2, memoryLimit: 2e9 });
      cleanUp = await prepare(db);
      assert.deepEqual([...listings.keys()], Object.keys(checks).map(Number));
    });

    for (const [line, { edits = {}, before, after, expect }] of Object.entries(checks)) {
      test(`line ${line}`, async () => {
        const rows = Object.assign([], after && listings.get(after), listings.get(Number(line)));
        await before?.(db);
        // A check is an expression of the script, and SQL that may take the values of others as parameters.
        const asked = expect.map(([expression, , given = 'null']) => `[${expression},${given}]`);
        const values = await db.spl(`${edited(rows.join('\n'), edits)}\nreturn [${asked}]`, { params });
        for (const [place, [found, given]] of values.entries()) {
          const wanted = (await db.sql(expect[place][1].replaceAll('$given', [given].flat().join()))).rows();
          assert.deepEqual(comparable(found), comparable(wanted), expect[place][0]);
          assert.ok(wanted.length > 0, `${expect[place][0]} has no rows`);
        }
      });
    }

    test('the database closes', () => db.close().then(() => typeof cleanUp === 'function' && cleanUp()));
  });
}
