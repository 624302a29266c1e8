// Checks of the public API that hold on every host. Each is given a new, empty database.

import analytics from './analytics.mjs';
import calls from './calls.mjs';
import changes from './changes.mjs';
import formats from './formats.mjs';
import indexes from './indexes.mjs';
import reports from './reports.mjs';
import scripts from './scripts.mjs';
import sources from './sources.mjs';
import values from './values.mjs';

export const scenarios = {
  ...values,
  ...sources,
  ...formats,
  ...reports,
  ...calls,
  ...indexes,
  ...changes,
  ...scripts,
  ...analytics,
};
