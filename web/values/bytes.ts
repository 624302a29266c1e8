import { QuernError } from '../errors.js';
import { isWellFormed } from '../options.js';

const MAX_BYTES = 1 << 30;

const encoder = new TextEncoder();

/** Keeps a leading U+FEFF, which here is part of a value. */
export const decoder = new TextDecoder('utf-8', { ignoreBOM: true });

/** Bytes that grow at the end. Numbers are little-endian. */
export class ByteWriter {
  length = 0;
  #bytes: Uint8Array<ArrayBuffer>;
  #numbers: DataView;

  constructor(capacity = 64) {
    this.#bytes = new Uint8Array(capacity);
    this.#numbers = new DataView(this.#bytes.buffer);
  }

  /** Adds `count` bytes and returns where they begin. */
  #extend(count: number): number {
    const start = this.length;
    this.length += count;
    if (this.length > this.#bytes.length) {
      if (this.length > MAX_BYTES) throw new QuernError('limit', 'it takes over 1 GB in one piece');
      const grown = new Uint8Array(Math.min(MAX_BYTES, Math.max(this.length, 2 * this.#bytes.length)));
      grown.set(this.#bytes);
      this.#bytes = grown;
      this.#numbers = new DataView(grown.buffer);
    }
    return start;
  }

  bytes(bytes: Uint8Array): void {
    const start = this.#extend(bytes.length);
    this.#bytes.set(bytes, start);
  }

  text(text: string): void {
    // Copying short ASCII by hand is several times faster than a call to the encoder.
    if (text.length <= 64) {
      const start = this.#extend(text.length);
      let seen = 0;
      for (let index = 0; index < text.length; index++) {
        const unit = text.charCodeAt(index);
        this.#bytes[start + index] = unit;
        seen |= unit;
      }
      if (seen < 0x80) return;
      this.length = start;
    }
    if (!isWellFormed(text)) throw new QuernError('conversion', 'it holds half of a surrogate pair');
    const start = this.#extend(3 * text.length);
    this.length = start + encoder.encodeInto(text, this.#bytes.subarray(start)).written;
  }

  /** Puts the length of what `write` adds in front of it. */
  sized(write: () => void): void {
    const start = this.#extend(4);
    write();
    this.#numbers.setUint32(start, this.length - start - 4, true);
  }

  uint8(value: number): void {
    const start = this.#extend(1);
    this.#bytes[start] = value;
  }

  uint32(value: number): void {
    const start = this.#extend(4);
    this.#numbers.setUint32(start, value, true);
  }

  int64(value: bigint): void {
    const start = this.#extend(8);
    this.#numbers.setBigInt64(start, value, true);
  }

  int128(value: bigint): void {
    this.int64(value);
    this.int64(value >> 64n);
  }

  float64(value: number): void {
    const start = this.#extend(8);
    this.#numbers.setFloat64(start, value, true);
  }

  view(): Uint8Array<ArrayBuffer> {
    return this.#bytes.subarray(0, this.length);
  }

  /** A buffer of exactly the bytes written. */
  finish(): ArrayBuffer {
    return this.#bytes.buffer.slice(0, this.length);
  }
}

export function joinInt128(low: bigint, high: bigint): bigint {
  return (high << 64n) | BigInt.asUintN(64, low);
}
