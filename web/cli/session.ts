// The database that a command works on, and the files and URLs that it names.

import { createReadStream, existsSync, statSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { pathToFileURL } from 'node:url';
import { type ByteSource, type Database, open, QuernError } from '../node.js';
import { type Flags, readingOf } from './arguments.js';

const QUOTED = /(?:\b(?:from|join|describe|summarize)|,)\s*'((?:[^']|'')+\.\w+)'/gi;

const isUrl = (name: string): boolean => /^https?:\/\//i.test(name);

export const isSource = (name: string): boolean =>
  name === '-' || isUrl(name) || (existsSync(name) && !statSync(name).isDirectory());

export async function sourceOf(name: string): Promise<ByteSource> {
  if (name === '-') return Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>;
  if (isUrl(name)) return new URL(name);
  return statSync(name).isFile()
    ? pathToFileURL(name)
    : (Readable.toWeb(createReadStream(name)) as ReadableStream<Uint8Array>);
}

/** Work that only reads leaves nothing behind in a folder that has no database. */
export async function withDatabase(
  flags: Flags,
  writes: boolean,
  work: (db: Database) => Promise<void>,
): Promise<void> {
  const { dir = '.', threads, 'memory-limit': limit } = flags;
  const scratch = writes || existsSync(join(dir, 'quern-root')) ? undefined : await mkdtemp(join(tmpdir(), 'quern-'));
  try {
    const db = await open({
      name: scratch ?? dir,
      threads: threads === undefined ? undefined : Number(threads),
      memoryLimit: limit === undefined ? undefined : Number(limit) * 1e6,
    });
    await work(db).finally(() => db.close());
  } finally {
    if (scratch) await rm(scratch, { recursive: true });
  }
}

/** The text in single quotes at which an error is placed. */
function quotedAt(sql: string, { line = 0, column = 0 }: QuernError): string | undefined {
  const rest = [...(sql.split('\n')[line - 1] ?? '')].slice(column - 1).join('');
  return /^'((?:[^']|'')+)'/.exec(rest)?.[1].replaceAll("''", "'");
}

async function attach(db: Database, name: string, flags: Flags, signal: AbortSignal): Promise<boolean> {
  const path = [join(flags.dir ?? '.', name), name].find(isSource);
  if (!path || (await db.tables()).includes(name)) return false;
  const source = await sourceOf(path);
  const whole = source instanceof URL ? source : await new Response(source as BodyInit).blob();
  await db.attach(name, whole, { ...readingOf(flags), signal });
  return true;
}

/**
 * Runs SQL, and attaches each file or URL that it turns out to name as a table. Only the first statement can start over,
 * since those before a later one have had their effects.
 */
export async function withSources<T>(
  db: Database,
  sql: string,
  flags: Flags,
  signal: AbortSignal,
  run: () => Promise<T>,
): Promise<T> {
  // The database would find a file in its own folder by itself, and read it without the options.
  for (const [, name] of Object.keys(readingOf(flags)).length > 0 ? sql.matchAll(QUOTED) : []) {
    if (!isUrl(name)) await attach(db, name.replaceAll("''", "'"), flags, signal);
  }
  for (;;) {
    try {
      return await run();
    } catch (error) {
      const name = error instanceof QuernError && !/^statement \d/.test(error.message) && quotedAt(sql, error);
      if (!name || !(await attach(db, name, flags, signal))) throw error;
    }
  }
}
