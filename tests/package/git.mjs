// The package installed from a git URL, which builds it. That takes many minutes, so it is outside `npm test`.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { ROOT } from '../../scripts/shell.mjs';
import { installApp, runMainJob } from '../support/package.mjs';

test('installed from git, it runs the main job', (t) => {
  const app = installApp(`git+${pathToFileURL(ROOT)}`);
  t.after(app.remove);
  assert.deepEqual(runMainJob(app), ['Oslo 15\n', 'n\n3\n']);
});
