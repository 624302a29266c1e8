// Ten years of sensor readings, in time order.

import { DAY_SECONDS, skewed, timestamp, uniform } from './random.mjs';

export const FIRST_SECOND = Date.parse('2015-01-01') / 1000;
export const DAYS = 3653;

const STATES = ['ok', 'idle', 'low battery', 'calibrating', 'fault'];

export const readings = {
  rows: 5_000_000,
  columns: { taken_at: 'timestamp', sensor: 'integer', temperature: 'double', humidity: 'integer', state: 'text' },
  lines: (rand, rows) => (n) =>
    [
      timestamp(FIRST_SECOND + Math.floor(((n - uniform(rand)) / rows) * DAYS * DAY_SECONDS)),
      1 + rand(2000),
      (rand(6000) / 100 - 20).toFixed(2),
      rand(20) ? rand(101) : '',
      STATES[skewed(rand, STATES.length)],
    ].join(','),
};
