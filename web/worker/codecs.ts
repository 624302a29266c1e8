// Runs one instance of crate/codecs for crate/wasm/src/codecs.rs. A trap in it ends only that instance.

import { messageOf, QuernError } from '../errors.js';

interface Exports {
  memory: WebAssembly.Memory;
  answer(requestLength: number, fileLength: number, budget: number): void;
}

export class Codecs {
  readonly #exports: Exports;
  #parts: Uint8Array[] = [];
  #reply: Uint8Array = new Uint8Array();
  #isFatal = false;

  constructor(module: WebAssembly.Module) {
    const view = (start: number, length: number) =>
      new Uint8Array(this.#exports.memory.buffer, start >>> 0, length >>> 0);
    const engine = {
      read: (part: number, offset: number, into: number, length: number) =>
        view(into, length).set(this.#parts[part].subarray(offset, offset + length)),
      reply: (start: number, length: number, isFatal: number) => {
        if (this.#isFatal) return;
        this.#isFatal = isFatal !== 0;
        this.#reply = isFatal ? view(start, length).slice() : view(start, length);
      },
    };
    this.#exports = new WebAssembly.Instance(module, { engine }).exports as unknown as Exports;
  }

  get bytes(): number {
    return this.#exports.memory.buffer.byteLength;
  }

  /** The reply is valid until the next call. */
  answer(request: Uint8Array, file: Uint8Array, budget: number): Uint8Array {
    this.#parts = [request, file];
    try {
      this.#exports.answer(request.length, file.length, budget);
      return this.#reply;
    } catch (trap) {
      if (this.#isFatal && this.#reply.length === 0) {
        const need = `it needs more than ${Math.floor(budget / 1e6)} MB of memory at once`;
        throw new QuernError('limit', `${need}; raise memoryLimit, unless the file is damaged`);
      }
      const cause = this.#isFatal ? new TextDecoder().decode(this.#reply) : messageOf(trap);
      throw new QuernError('format', `the file is damaged (${cause})`);
    } finally {
      this.#parts = [];
    }
  }
}
