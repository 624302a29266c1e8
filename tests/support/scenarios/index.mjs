// Checks of the public API that hold on every host. Each is given a new, empty database.

import calls from './calls.mjs';
import changes from './changes.mjs';
import indexes from './indexes.mjs';
import scripts from './scripts.mjs';
import sources from './sources.mjs';
import values from './values.mjs';

export const scenarios = { ...values, ...sources, ...calls, ...indexes, ...changes, ...scripts };
