// The pieces that the worker pushes, as a stream of bytes.

import type { Connection } from './connection.js';
import { Feed } from './feed.js';
import type { ExportOptions } from './types.js';
import type { Bytes } from './values/packed.js';

/** Gives the bytes for each piece, and is then called with none until it gives none. */
export type Convert<Piece> = (piece: Piece | undefined) => Bytes | undefined;

export async function download<Piece>(
  connection: Connection,
  { signal, onProgress }: ExportOptions,
  start: ConstructorParameters<typeof Feed>[2],
  convert = ((piece) => piece) as Convert<Piece>,
): Promise<ReadableStream<Bytes>> {
  const feed = new Feed<Piece>(connection, signal, start);
  // Waiting for the first piece makes a wrong name or query fail here, and not in whatever reads the stream.
  let first = await feed.next();
  let bytes = 0;
  const pull = async (controller: ReadableStreamDefaultController<Bytes>) => {
    try {
      const piece = convert(first ?? (await feed.next()));
      first = undefined;
      if (!piece) return controller.close();
      bytes += piece.length;
      controller.enqueue(piece);
      onProgress?.({ bytes });
    } catch (error) {
      feed.cancel();
      throw error;
    }
  };
  return new ReadableStream<Bytes>({ pull, cancel: () => feed.cancel() }, { highWaterMark: 0 });
}
