#!/usr/bin/env node
// The command line. It uses only the public API.

import { QuernError } from '../node.js';
import { readArguments, UsageError } from './arguments.js';
import { COMMANDS } from './commands.js';
import { HELP } from './help.js';
import { printable } from './table.js';

const [FAILED, MISUSED, INTERRUPTED] = [1, 2, 130];

function describe(error: unknown): string {
  if (!(error instanceof QuernError)) return error instanceof Error ? error.message : String(error);
  const { file, cell, line, column, message } = error;
  const parts = [file, cell, line && `line ${line}`, column && `column ${column}`];
  const place = parts.filter((part) => part && !message.includes(part)).join(', ');
  return place ? `${message} (${place})` : message;
}

async function main(): Promise<number> {
  const interruption = new AbortController();
  process.once('SIGINT', () => interruption.abort());
  try {
    const { command, operands, flags } = readArguments(process.argv.slice(2));
    if (command === undefined || flags.help) {
      (flags.help ? process.stdout : process.stderr).write(HELP);
      return flags.help ? 0 : MISUSED;
    }
    await COMMANDS[command](operands, flags, interruption.signal);
    return 0;
  } catch (error) {
    if (interruption.signal.aborted) return INTERRUPTED;
    // The reader of the pipe has all that it wants.
    if ((error as NodeJS.ErrnoException).code === 'EPIPE') return 0;
    process.stderr.write(`quern: ${printable(describe(error))}\n`);
    return error instanceof UsageError ? MISUSED : FAILED;
  }
}

process.exitCode = await main();
