// The code that is fetched on first use.

import { QuernError } from '../errors.js';
import type { Callback, PartFile, Variant } from '../protocol.js';
import type { Page } from './page.js';

/** In the order of the numbers that crate/wasm/src/link.rs knows them by. */
const PARTS = ['files', 'analytics', 'spl', 'codecs'] as const;
const NEEDING_FILES: readonly Part[] = ['spl', 'codecs'];

export type Part = (typeof PARTS)[number];

type Link = (part: number, code: Uint8Array) => string | undefined;

export class Parts {
  readonly #loading = new Map<Part, Promise<void>>();
  readonly #fetch: (file: PartFile) => Promise<Uint8Array>;
  readonly #variant: Variant;
  readonly #link: Link;

  constructor(page: Page, read: Callback, variant: Variant, link: Link) {
    this.#fetch = (file) => page.ask(read, file, new AbortController().signal);
    this.#variant = variant;
    this.#link = link;
  }

  /** After a failure the next call tries again. */
  readonly load = (part: Part): Promise<void> => {
    let loading = this.#loading.get(part);
    if (!loading) {
      loading = this.#start(part);
      loading.catch(() => this.#loading.delete(part));
      this.#loading.set(part, loading);
    }
    return loading;
  };

  async #start(part: Part): Promise<void> {
    const file: PartFile = part === 'codecs' ? 'quern-codecs.wasm' : `quern-${this.#variant}-${part}.wasm`;
    const [code] = await Promise.all([this.#fetch(file), NEEDING_FILES.includes(part) && this.load('files')]);
    const cause = this.#link(PARTS.indexOf(part), code);
    if (cause === undefined) return;
    throw new QuernError('network', `${file} does not fit this version of Quern (${cause}); reload the page`);
  }
}
