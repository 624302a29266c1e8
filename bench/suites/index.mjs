// The suites, in the order they run. Each provides:
//   covers(tableName, options)         whether it uses that table; a suite that uses none leaves this out
//   measure(lab, tables)               runs, and puts its figures in lab.results
//   report(results, tables, options)   { targets, details }: rows for the targets table, and Markdown

import * as load from './load.mjs';
import * as remote from './remote.mjs';
import * as scans from './scans.mjs';
import * as startup from './startup.mjs';

export const SUITES = { load, scans, remote, startup };
