import { messageOf, QuernError } from '../errors.js';

type Next = () => Promise<Uint8Array | undefined>;

const MAX_INFLATED_BYTES = 2 ** 36;

/** The same pieces, inflated if they are gzip. A piece is valid until the next call. */
export function inflating(next: Next, name: string): Next {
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
    rest = isGzip ? inflate(head as Uint8Array, next, name) : (head?.length ?? 0) < 2 ? async () => undefined : next;
    return isGzip ? rest() : head;
  };
}

function inflate(head: Uint8Array, next: Next, name: string): Next {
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
      throw new QuernError('format', message, { file: name });
    });
    total += value?.length ?? 0;
    if (total > MAX_INFLATED_BYTES) throw new QuernError('limit', `${name} inflates to over 64 GiB`, { file: name });
    return value;
  };
}
