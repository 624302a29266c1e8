import { messageOf, QuernError } from '../errors.js';

type Next = () => Promise<Uint8Array | undefined>;

const MAX_INFLATED_BYTES = 2 ** 36;

/** The same pieces, inflated if they are gzip. A piece is valid until the next call. */
export function inflating(next: Next): Next {
  let rest: Next | undefined;
  return async () => {
    if (rest) return rest();
    let head = await next();
    // The first piece may be too short to tell by.
    while (head && head.length < 2) {
      const [known, more] = [[...head], await next()];
      if (!more) break;
      head = new Uint8Array(known.length + more.length);
      head.set(known);
      head.set(more, known.length);
    }
    const isGzip = head?.[0] === 0x1f && head[1] === 0x8b;
    rest = isGzip ? inflate(head as Uint8Array, next) : (head?.length ?? 0) < 2 ? async () => undefined : next;
    return isGzip ? rest() : head;
  };
}

/** The same for bytes that are given when they are asked for. */
export class Inflater {
  #give: (piece?: Uint8Array) => void = () => {};
  #wanted?: Promise<undefined>;
  #want = (_: undefined) => {};
  #piece?: Promise<Uint8Array | undefined>;
  readonly #next = inflating(() => {
    this.#want(undefined);
    return new Promise((give) => {
      this.#give = give;
    });
  });

  /** The next inflated bytes, which are none at the end; or `undefined` to ask for a call of `give`. */
  take(): Promise<Uint8Array | undefined> {
    this.#wanted ??= this.#listen();
    this.#piece ??= this.#next();
    const piece = this.#piece.then((bytes) => bytes ?? new Uint8Array());
    return Promise.race([piece, this.#wanted]).then((bytes) => {
      if (bytes) this.#piece = undefined;
      return bytes;
    });
  }

  /** No bytes mean the end. */
  give(bytes: Uint8Array): void {
    this.#wanted = this.#listen();
    this.#give(bytes.length > 0 ? bytes : undefined);
  }

  #listen(): Promise<undefined> {
    return new Promise((want) => {
      this.#want = want;
    });
  }
}

function inflate(head: Uint8Array, next: Next): Next {
  const compressed = new ReadableStream<BufferSource>({
    start: (controller) => controller.enqueue(head.slice()),
    async pull(controller) {
      const piece = await next();
      if (piece) controller.enqueue(piece.slice());
      else controller.close();
    },
  });
  const reader = compressed.pipeThrough(new DecompressionStream('gzip')).getReader();
  let total = 0;
  return async () => {
    const { value } = await reader.read().catch((error) => {
      if (error instanceof QuernError) throw error;
      const message = `the gzip data is cut short or damaged after ${total} inflated bytes (${messageOf(error)})`;
      throw new QuernError('format', message);
    });
    total += value?.length ?? 0;
    if (total > MAX_INFLATED_BYTES) throw new QuernError('limit', 'it inflates to over 64 GiB');
    return value;
  };
}
