// The worker's entry for browsers.

import { browserThread } from '../host/browser-thread.js';
import { opfs } from '../host/opfs.js';
import { startWorker } from './start.js';

// A message to oneself is the cheapest way back to the event loop: timers are held back by up to 4 ms.
const channel = new MessageChannel();
const deferred: (() => void)[] = [];
channel.port1.onmessage = () => deferred.shift()?.();

// Node treats a rejection that nothing handles as an uncaught error, which the parent hears of. Browsers do not.
addEventListener('unhandledrejection', (event) => {
  event.preventDefault();
  reportError(event.reason);
});

startWorker({
  parent: {
    post: (message, transfer) => postMessage(message, { transfer }),
    listen: (receive) => addEventListener('message', ({ data }) => receive(data)),
  },
  storage: opfs,
  // This address is right whatever a bundler has called the script.
  spawn: () => browserThread(new Worker(location.href, { type: 'module' })),
  defer(callback) {
    deferred.push(callback);
    channel.port2.postMessage(0);
  },
});
