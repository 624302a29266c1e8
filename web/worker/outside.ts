import type { Callback, OutsideRequest } from '../protocol.js';
import type { Page } from './page.js';

/** What `crate/wasm/src/connectors.rs` reaches the page's connectors through. Connections and queries go by number. */
export function outside(page: Page, callback: Callback) {
  // The engine stops waiting by itself, and then ends the number, so no request needs a signal.
  const { signal } = new AbortController();
  const ask = (request: OutsideRequest) => page.ask(callback, request, signal);
  const tell = (request: OutsideRequest) => page.tell(callback, request);
  let last = 0;
  return {
    number: () => ++last,
    open: (id: number, connector: string) => ask({ kind: 'open', id, connector }),
    describe: (id: number, table: string[]) => ask({ kind: 'describe', id, table }),
    start: (id: number, connection: number, sql: string, params: Uint8Array, types: string[]) =>
      tell({ kind: 'start', id, connection, sql, params, types }),
    pull: (id: number) => ask({ kind: 'pull', id }),
    end: (id: number) => tell({ kind: 'end', id }),
  };
}
