// The scans of each table. A query's `sql` is one statement, several that are timed together, or a
// function of (run number, table's rows), for keys that must be fresh in each run.
//
// Every query has one right answer: an ORDER BY leaves no ties between rows that differ, and without
// one the keys come first in the select list, so that rows can be matched whatever their floats' last bits.

import { employee } from './employee.mjs';
import { flights } from './flights.mjs';
import { sales } from './sales.mjs';

export const QUERIES = { employee, flights, sales };

export function statementsOf(query, run, rows) {
  return [typeof query.sql === 'function' ? query.sql(run, rows) : query.sql].flat();
}
