// Runs the page's connectors for the worker, and sees that whatever they open is closed.

import { asQuernError, QuernError } from './errors.js';
import { checkText, nameKey } from './options.js';
import type { OutsideRequest } from './protocol.js';
import { encodeBatch } from './rows.js';
import type { Connector, ConnectorBatch, ConnectorSession, Value } from './types.js';
import { anyReader } from './values/any.js';

/** A batch is encoded on the page's thread, so one of the connector's is sent in pieces of about so many values. */
const PIECE_VALUES = 100_000;

/** A connection or a query. */
interface Held {
  connector: string;
  controller: AbortController;
  session: Promise<ConnectorSession>;
  pieces?: AsyncGenerator<unknown>;
  /** The ends of a connection's queries, which its own waits for. */
  endings: Set<Promise<unknown>>;
}

async function* piecesOf(batches: () => Promise<AsyncIterable<ConnectorBatch>>) {
  let sent = 0;
  for await (const { columns, rows } of await batches()) {
    const step = Math.ceil(PIECE_VALUES / (columns.length || 1));
    for (let first = 0; first === 0 || first < rows.length; first += step) {
      const some = rows.slice(first, first + step);
      const values = columns.map(({ name }, at): [string, unknown[]] => [name, some.map((row) => row[at])]);
      yield { ...encodeBatch(values, some.length, sent), types: columns.map(({ type = '' }) => type) };
      sent += some.length;
    }
  }
}

export class Outside {
  readonly #connectors = new Map<string, Connector>();
  readonly #held = new Map<number, Held>();
  readonly #endings = new Set<Promise<unknown>>();

  add(name: string, connector: Connector): () => void {
    const key = nameKey(checkText("the connector's name", name));
    if (typeof connector?.open !== 'function')
      throw new QuernError('argument', "connect takes a name and a connector, such as one from 'quern/connectors'");
    if (this.#connectors.has(key)) throw new QuernError('exists', `there is already a connector "${name}"`);
    this.#connectors.set(key, connector);
    return () => void (this.#connectors.get(key) === connector && this.#connectors.delete(key));
  }

  async endAll(): Promise<void> {
    for (const id of [...this.#held.keys()].reverse()) this.#end(id);
    await Promise.all(this.#endings);
  }

  readonly answer = async (request: OutsideRequest): Promise<unknown> => {
    const connector = request.kind === 'open' ? request.connector : this.#held.get(request.id)?.connector;
    try {
      return await this.#serve(request);
    } catch (error) {
      throw asQuernError(error, 'connector', `${connector} failed`);
    }
  };

  async #serve(request: OutsideRequest): Promise<unknown> {
    const controller = new AbortController();
    const { id } = request;
    const held = this.#held.get(request.kind === 'start' ? request.connection : id) as Held;
    switch (request.kind) {
      case 'open': {
        const connector = this.#connectors.get(nameKey(request.connector));
        if (!connector) return false;
        const session = Promise.resolve(connector.open(controller.signal));
        this.#held.set(id, { connector: request.connector, controller, session, endings: new Set() });
        return session.then(() => true);
      }
      case 'describe': {
        const columns = await (await held.session).columns(request.table, held.controller.signal);
        // A question mark says that a column may be filtered.
        return columns.map(({ name, type = 'any', filterable }) => [name, filterable ? `${type}?` : type]);
      }
      case 'start': {
        const values = anyReader(request.params, { decimals: 'string' })(0) as Value[];
        const params = values.map((value, at) => ({ value, type: request.types[at] }));
        const pieces = piecesOf(async () => (await held.session).query(request.sql, params, controller.signal));
        return void this.#held.set(id, { ...held, controller, pieces });
      }
      case 'pull':
        return (await held.pieces?.next())?.value;
      case 'end':
        return this.#end(id);
    }
  }

  #end(id: number): void {
    const held = this.#held.get(id);
    if (!held) return;
    this.#held.delete(id);
    const { controller, session, pieces, endings } = held;
    controller.abort(new QuernError('aborted', 'the call is over'));
    const ended = pieces ? pieces.return(undefined) : Promise.all(endings).then(async () => (await session).close());
    // The call that could have heard of a failure is over.
    const ending: Promise<unknown> = ended.catch(() => {}).then(() => waiting.delete(ending));
    const waiting = pieces ? endings : this.#endings;
    waiting.add(ending);
  }
}
