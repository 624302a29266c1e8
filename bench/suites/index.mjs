// The suites, in the order they run. Each provides:
//   covers(tableName, options)         whether it uses that table; a suite that uses none leaves this out
//   measure(lab, tables)               runs, and puts its figures in lab.results
//   report(results, tables, options)   { targets, details }: rows for the targets table, and Markdown

import * as analytic from './analytic.mjs';
import * as appends from './appends.mjs';
import * as attached from './attached.mjs';
import * as batch from './batch.mjs';
import * as billion from './billion.mjs';
import * as changed from './changed.mjs';
import * as dashboard from './dashboard.mjs';
import * as indexes from './indexes.mjs';
import * as joins from './joins.mjs';
import * as kills from './kills.mjs';
import * as largeScans from './large-scans.mjs';
import * as layout from './layout.mjs';
import * as load from './load.mjs';
import * as lookups from './lookups.mjs';
import * as mainThread from './main-thread.mjs';
import * as ordering from './ordering.mjs';
import * as remote from './remote.mjs';
import * as remoteLookups from './remote-lookups.mjs';
import * as remoteParquet from './remote-parquet.mjs';
import * as results from './results.mjs';
import * as scale from './scale.mjs';
import * as scans from './scans.mjs';
import * as selectivity from './selectivity.mjs';
import * as soak from './soak.mjs';
import * as sources from './sources.mjs';
import * as spills from './spills.mjs';
import * as spl from './spl.mjs';
import * as startup from './startup.mjs';
import * as tpch from './tpch.mjs';
import * as tpchLarge from './tpch-large.mjs';
import * as week from './week.mjs';
import * as wideSort from './wide-sort.mjs';

/** A group's name stands for its suites on the command line. */
export const GROUPS = {
  analytics: { load, scans, remote, startup },
  search: { indexes, lookups, selectivity, week, 'remote-lookups': remoteLookups, scale, layout, ordering },
  composite: { joins, attached, batch, 'wide-sort': wideSort, appends, changed, spills, kills },
  scripts: { spl },
  queries: { tpch, analytic, 'tpch-large': tpchLarge },
  formats: { sources, 'remote-parquet': remoteParquet, results },
  workbench: { dashboard, 'main-thread': mainThread },
  endurance: { 'large-scans': largeScans, billion, soak },
};

export const SUITES = Object.assign({}, ...Object.values(GROUPS));
