// Where Chromium is, and how tests and benchmarks start it.

import { findOnPath } from './shell.mjs';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'];

export const CHROMIUM_FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];

export function findChromium() {
  const path = process.env.CHROMIUM || NAMES.map((name) => findOnPath(name)).find(Boolean);
  if (!path) throw new Error('Chromium was not found on PATH. Install it, or set CHROMIUM to its full path.');
  return path;
}

export function findChromedriver() {
  const path = process.env.CHROMEDRIVER || findOnPath('chromedriver');
  if (!path) throw new Error('chromedriver was not found on PATH. Install it, or set CHROMEDRIVER to its full path.');
  return path;
}
