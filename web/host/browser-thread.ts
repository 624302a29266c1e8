import type { Thread } from '../protocol.js';

export function browserThread<Out, In>(worker: Worker): Thread<Out, In> {
  return {
    post: (message, transfer = []) => worker.postMessage(message, transfer),
    listen: (receive) => worker.addEventListener('message', ({ data }) => receive(data)),
    onFailure(fail) {
      worker.addEventListener('error', (event) => {
        event.preventDefault();
        fail(event.message ?? 'its script could not be loaded');
      });
      worker.addEventListener('messageerror', () => fail('a message from it could not be read'));
    },
    keepAlive() {},
    terminate: () => worker.terminate(),
  };
}
