import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after } from 'node:test';
import { launch } from '../support/browser.mjs';
import { installApp } from '../support/package.mjs';

/** The installed application and a browser, until the tests of the calling file are over. */
export async function startApp() {
  const [app, browser] = [installApp(), await launch()];
  after(async () => {
    await browser.close();
    app.remove();
  });
  return { app, browser };
}

/** Answers with one of the application's scripts, with `prelude` run before it. */
export function sendWithPrelude(app, request, response, prelude) {
  const script = readFileSync(join(app.folder, request.url), 'utf8');
  return Boolean(response.setHeader('content-type', 'text/javascript').end(`{${prelude}}${script}`));
}
