// What the golden scripts expect of Quern is what DuckDB answers, except in records marked `onlyif quern`.

import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { DuckDBInstance } from '@duckdb/node-api';

const folder = new URL('../golden/', import.meta.url);
const literal = (cell) => (cell === 'NULL' ? cell : `'${cell.replace('(empty)', '').replaceAll("'", "''")}'`);

async function check(connection, [head, ...lines]) {
  const [kind, ...words] = head.split(' ');
  if (kind === 'table') {
    await connection.run(`create ${head}`.replaceAll('integer', 'bigint'));
    for (const line of lines)
      await connection.run(`insert into ${words[0]} values (${line.split(' | ').map(literal)})`);
    return;
  }
  if (kind === 'range') {
    await connection.run(`create table ${words[0]} as select range as i from range(${words[1]})`);
    return;
  }
  const divider = lines.indexOf('----');
  const [sql, expected] = [lines.slice(0, divider).join('\n'), lines.slice(divider + 1)];
  if (head === 'statement ok') {
    await connection
      .run(sql.replace(/\swith \(('[^']*'|[^)'])*\)/, ''))
      .catch((error) => assert.fail(`${sql}\n${error.message}`));
    return;
  }
  if (kind === 'statement') {
    if (words[1] !== 'unsupported') await assert.rejects(connection.run(sql), Error, sql);
    return;
  }
  const result = await connection
    .runAndReadAll(`select columns(*)::varchar from (${sql}\n)`)
    .catch((error) => assert.fail(`${sql}\n${error.message}`));
  const rows = result
    .getRows()
    .map((row) => row.map((cell) => (cell === '' ? '(empty)' : (cell ?? 'NULL'))).join(' | '));
  if (words.includes('names')) rows.unshift((await connection.run(sql)).columnNames().join(' | '));
  assert.deepEqual({ sql, rows }, { sql, rows: expected });
}

for (const name of readdirSync(folder).filter((name) => name.endsWith('.slt'))) {
  test(name, async () => {
    const connection = await (await DuckDBInstance.create()).connect();
    const failures = [];
    for (const record of readFileSync(new URL(name, folder), 'utf8').split('\n\n')) {
      const lines = record.split('\n').filter((line) => line && !line.startsWith('#'));
      if (lines.length && lines[0] !== 'onlyif quern')
        await check(connection, lines).catch((error) => failures.push(error.message));
    }
    connection.closeSync();
    assert.ok(failures.length === 0, failures.join('\n\n'));
  });
}
