// The package's entry 'quern/connectors': adapters over the application's own clients, none of which is imported here.

export { pglite, postgres } from './postgres.js';
export { sqlite } from './sqlite.js';
export { type TrinoOptions, trino } from './trino.js';
