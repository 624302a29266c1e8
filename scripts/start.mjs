// Builds the package and serves the workbench. Arguments go to the build; PORT chooses the port.

import { join } from 'node:path';
import { serve } from '../tests/support/server.mjs';
import { ROOT, run } from './shell.mjs';

run(process.execPath, ['scripts/build.mjs', ...process.argv.slice(2)]);

const options = { mounts: { '/': join(ROOT, 'site') }, isolated: true };
// A browser keeps OPFS for each origin, so the port stays the same from run to run.
const port = Number(process.env.PORT ?? 8080);
const { url } = await serve({ ...options, port }).catch((error) => {
  if (error.code !== 'EADDRINUSE') throw error;
  console.log(`Port ${port} is in use; set PORT to choose another.`);
  return serve(options);
});
console.log(`The workbench is at ${url}/`);
