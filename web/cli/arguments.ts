// The command line's words, and the API's options that they stand for.

import { parseArgs } from 'node:util';
import type { ImportOptions, SniffOptions } from '../node.js';

export class UsageError extends Error {}

const TEXT = { type: 'string' } as const;
const TEXTS = { type: 'string', multiple: true } as const;
const SWITCH = { type: 'boolean' } as const;

const COMMON = {
  dir: TEXT,
  format: TEXT,
  'memory-limit': TEXT,
  threads: TEXT,
  help: { ...SWITCH, short: 'h' },
} as const;
const READING = {
  delimiter: TEXT,
  decimal: TEXT,
  'date-format': TEXT,
  encoding: TEXT,
  sheet: TEXT,
  header: SWITCH,
  'no-header': SWITCH,
  nulls: TEXTS,
  types: TEXTS,
  'bad-lines': TEXT,
  'empty-rows': TEXT,
  'source-format': TEXT,
} as const;
const RUNNING = { param: TEXTS, 'time-zone': TEXT } as const;
const STORING = { replace: SWITCH, append: SWITCH, key: TEXTS, 'order-by': TEXTS, 'zone-by': TEXT } as const;
const ALL = { ...COMMON, ...READING, ...RUNNING, ...STORING, query: SWITCH } as const;

/** The least and the most operands of each command, and its own options. */
const GRAMMAR = {
  sql: [1, 1, { ...READING, param: TEXTS }],
  run: [1, 1, { ...READING, ...RUNNING }],
  import: [2, 2, { ...READING, ...STORING }],
  export: [1, 2, { ...READING, param: TEXTS, query: SWITCH }],
  inspect: [0, 1, READING],
} as const;

export type Command = keyof typeof GRAMMAR;
export type Flags = ReturnType<typeof parseArgs<{ options: typeof ALL }>>['values'];

function parse(args: string[]): { values: Flags; positionals: string[] } {
  try {
    return parseArgs({ args, options: ALL, allowPositionals: true });
  } catch (error) {
    throw new UsageError((error as Error).message);
  }
}

export function readArguments(args: string[]): { command?: Command; operands: string[]; flags: Flags } {
  const { values: flags, positionals } = parse(args);
  const [command, ...operands] = positionals;
  if (command === undefined || flags.help) return { operands, flags };
  if (!Object.hasOwn(GRAMMAR, command)) {
    throw new UsageError(`there is no command "${command}"; there are ${Object.keys(GRAMMAR).join(', ')}`);
  }
  const [least, most, own] = GRAMMAR[command as Command];
  const foreign = Object.keys(flags).find((flag) => !(flag in own || flag in COMMON));
  if (foreign) throw new UsageError(`${command} takes no --${foreign}`);
  if (operands.length < least || operands.length > most) {
    const wanted = least === most ? least : `${least} or ${most}`;
    throw new UsageError(`${command} takes ${wanted} after it, and was given ${operands.length}; see quern --help`);
  }
  return { command: command as Command, operands, flags };
}

function pairs(flag: string, texts: string[]): [string, string][] {
  return texts.map((text) => {
    const at = text.indexOf('=');
    if (at < 1) throw new UsageError(`--${flag} takes a name, = and a value, and not "${text}"`);
    return [text.slice(0, at), text.slice(at + 1)];
  });
}

function parameter(text: string): unknown {
  if (/^-?[1-9]\d{15,}$/.test(text)) return BigInt(text);
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

export function paramsOf({ param }: Flags): Record<string, unknown> | undefined {
  return param && Object.fromEntries(pairs('param', param).map(([name, text]) => [name, parameter(text)]));
}

const given = <T>(options: object): T =>
  Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)) as T;

/** The API checks the values. */
export function readingOf(flags: Flags): SniffOptions {
  const { decimal, encoding, sheet, nulls } = flags;
  return given({
    ...{ decimal, encoding, sheet, nulls },
    delimiter: flags.delimiter === '\\t' ? '\t' : flags.delimiter,
    header: flags['no-header'] ? false : flags.header,
    dateFormat: flags['date-format'],
    types: flags.types && Object.fromEntries(pairs('types', flags.types)),
    badLines: flags['bad-lines'],
    emptyRows: flags['empty-rows'],
    format: flags['source-format'],
  });
}

export function storingOf(flags: Flags): ImportOptions {
  return given({ replace: flags.replace, key: flags.key, orderBy: flags['order-by'], zoneBy: flags['zone-by'] });
}
