// Builds the package and runs every test. Arguments go to the build, as in `npm test -- --quick`.

import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { CHROMIUM_FLAGS, findChromedriver, findChromium } from './chromium.mjs';
import { ROOT, run } from './shell.mjs';
import { toolchain } from './toolchain.mjs';
import { BUILD_STD, cargoEnvironment, TARGET } from './wasm.mjs';

const [binary, driver] = [findChromium(), findChromedriver()];
const tools = toolchain({ tests: true });

function testInWorker() {
  const args = [...CHROMIUM_FLAGS, ...(process.getuid?.() === 0 ? ['--no-sandbox'] : [])];
  const capabilities = join(TARGET, 'webdriver.json');
  mkdirSync(TARGET, { recursive: true });
  writeFileSync(capabilities, JSON.stringify({ 'goog:chromeOptions': { binary, args } }));
  const env = {
    ...tools,
    ...cargoEnvironment('threads'),
    WASM_BINDGEN_TEST_WEBDRIVER_JSON: capabilities,
    WASM_BINDGEN_TEST_TIMEOUT: '60',
  };
  const browser = ['--mode', 'no-install', '--headless', '--chrome', '--chromedriver', driver];
  const cargo = ['--locked', '--test', 'worker', '--features', 'test-pool', ...BUILD_STD];
  run('wasm-pack', ['test', ...browser, 'crate/wasm', ...cargo], { env });
}

function testPackage() {
  const files = readdirSync(join(ROOT, 'tests'), { recursive: true })
    .filter((file) => file.endsWith('.test.mjs') && !file.includes('node_modules'))
    .map((file) => join('tests', file));
  // Node's default leaves a core idle, which on a small machine is half of them.
  const concurrency = `--test-concurrency=${availableParallelism()}`;
  run(process.execPath, ['--test', concurrency, '--test-reporter=spec', '--test-timeout=300000', ...files.sort()]);
}

run('cargo', ['test', '--locked'], { env: tools });
testInWorker();
run(process.execPath, ['scripts/build.mjs', ...process.argv.slice(2)]);
testPackage();
