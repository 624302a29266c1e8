// Real servers for the connectors' tests, on 127.0.0.1. Each gives `{ port, stop }`.

import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { findOnPath } from '../../scripts/shell.mjs';

const DEBIAN_POSTGRES = '/usr/lib/postgresql';
const NOBODY = 65534;

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** Runs a server until `isReady` resolves to true. */
async function start({ folder, port, command, args, options, isReady, signal }) {
  const server = spawn(command, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] });
  let log = '';
  for (const stream of [server.stdout, server.stderr]) stream.on('data', (text) => (log = (log + text).slice(-3000)));
  const closed = once(server, 'close');
  const stop = async () => {
    server.kill(signal);
    await closed;
    rmSync(folder, { recursive: true, force: true });
  };
  for (const deadline = Date.now() + 180_000; !(await isReady(log).catch(() => false)); await sleep(100)) {
    if (server.exitCode === null && Date.now() < deadline) continue;
    await stop();
    throw new Error(`${command} did not start:\n${log}`);
  }
  return { port, stop };
}

export function findPostgres() {
  const versions = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES) : [];
  const initdb = findOnPath('initdb') ?? versions.map((it) => join(DEBIAN_POSTGRES, it, 'bin/initdb')).find(existsSync);
  return initdb && dirname(initdb);
}

export async function startPostgres(bin) {
  const [folder, port] = [mkdtempSync(join(tmpdir(), 'quern-postgres-')), await freePort()];
  // PostgreSQL refuses to run as root.
  const options = { cwd: folder, ...(process.getuid?.() === 0 && { uid: NOBODY, gid: NOBODY }) };
  chmodSync(folder, 0o777);
  execFileSync(
    join(bin, 'initdb'),
    ['-D', 'data', '-U', 'quern', '-A', 'trust', '-E', 'UTF8', '--no-locale', '-N'],
    options,
  );
  const args = ['-D', 'data', '-h', '127.0.0.1', '-p', String(port), '-k', '', '-F', '-c', 'timezone=Asia/Tokyo'];
  const isReady = async (log) => log.includes('ready to accept');
  return start({ folder, port, command: join(bin, 'postgres'), args, options, isReady, signal: 'SIGINT' });
}

/** `prefix` is a conda environment with `trino-server`. */
export async function startTrino(prefix) {
  const [folder, port] = [mkdtempSync(join(tmpdir(), 'quern-trino-')), await freePort()];
  const files = {
    'config.properties': `http-server.http.port=${port}\ndiscovery.uri=http://127.0.0.1:${port}`,
    'node.properties': 'node.environment=test\nnode.bind-ip=127.0.0.1\nnode.internal-address=127.0.0.1',
    'jvm.config': '-Xmx2G\n-XX:TieredStopAtLevel=1\n-Djdk.attach.allowAttachSelf=true',
    'catalog/memory.properties': 'connector.name=memory',
    'catalog/tpch.properties': 'connector.name=tpch',
  };
  mkdirSync(join(folder, 'etc/catalog'), { recursive: true });
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, 'etc', name), `${text}\n`);
  const options = { env: { ...process.env, PATH: `${join(prefix, 'bin')}:${process.env.PATH}` } };
  const args = ['run', '--etc-dir', join(folder, 'etc'), '--data-dir', folder];
  const isReady = async () => !(await (await fetch(`http://127.0.0.1:${port}/v1/info`)).json()).starting;
  const command = join(prefix, 'opt/trino-server/bin/launcher');
  return start({ folder, port, command, args, options, isReady, signal: 'SIGKILL' });
}
