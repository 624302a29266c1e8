// The built workbench as the suites use it.

import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

/** One of the workbench's TypeScript modules. */
export async function importSource(path) {
  const entryPoints = [fileURLToPath(new URL(`../www/src/${path}`, import.meta.url))];
  const { outputFiles } = await build({ entryPoints, bundle: true, format: 'esm', write: false });
  return import(`data:text/javascript,${encodeURIComponent(outputFiles[0].text)}`);
}

/** Calls `use` with a page that shows the workbench, and a function that waits for its work in hand and gives the status. */
export function withWorkbench(lab, mode, use) {
  return lab.withPage(async (page, evaluate) => {
    const finished = async () => {
      const status = await page.locator('#status[aria-busy=false]').innerText();
      if (status === 'Failed') throw new Error(await page.locator('#error').innerText());
      return status;
    };
    await page.setViewportSize({ width: 1280, height: 800 });
    await page.goto(lab.url(mode, '/workbench/'));
    await finished();
    return use({ page, evaluate, finished });
  });
}
