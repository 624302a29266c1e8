// What the scripts share: the checkout's root, and running programs in it.

import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, statSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('..', import.meta.url));

const WINDOWS = process.platform === 'win32';

export function findOnPath(name, path = process.env.PATH ?? '') {
  const file = WINDOWS ? `${name}.exe` : name;
  return path
    .split(delimiter)
    .map((folder) => join(folder, file))
    .find(existsSync);
}

function spawnOptions(program, { env, ...options }) {
  const shell = WINDOWS && program === 'npm';
  return { cwd: ROOT, stdio: 'inherit', env: { ...process.env, ...env }, shell, ...options };
}

/** Runs a program and says whether it succeeded. */
export function attempt(program, args, options = {}) {
  return spawnSync(program, args, spawnOptions(program, options)).status === 0;
}

/** Runs a program, and ends this one if it fails. */
export function run(program, args, options = {}) {
  const { status, error } = spawnSync(program, args, spawnOptions(program, options));
  if (status !== 0) fail(`${program} ${args.join(' ')} failed${error ? `: ${error.message}` : ''}`);
}

/** Runs a program beside others, and rejects if it fails. */
export async function runBeside(program, args, options = {}) {
  const [status] = await once(spawn(program, args, spawnOptions(program, options)), 'exit');
  if (status !== 0) throw new Error(`${program} ${args.join(' ')} failed`);
}

/** Runs a program from one of the npm packages. */
export function runPackage(program, args) {
  run('npm', ['exec', '--no', '--', program, ...args]);
}

export function fail(message) {
  console.error(message);
  process.exit(1);
}

/** Whether `output` is missing, or older than any of `inputs`. */
export function isStale(output, ...inputs) {
  return !existsSync(output) || inputs.some((input) => statSync(input).mtimeMs > statSync(output).mtimeMs);
}
