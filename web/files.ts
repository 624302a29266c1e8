import type { Connection } from './connection.js';
import { download } from './download.js';
import { QuernError } from './errors.js';
import * as rules from './options.js';
import { checkOptions, checkText } from './options.js';
import { Scope } from './scope.js';
import { importSource } from './sources.js';
import type { CallOptions, FetchOptions, FileContents } from './types.js';

/** The files in a database's folder, which scripts name with `file(path)` and SQL as tables. */
export class Files {
  readonly #connection: Connection;
  readonly #postsBlobs: boolean;

  /** @internal */
  constructor(connection: Connection, postsBlobs: boolean) {
    this.#connection = connection;
    this.#postsBlobs = postsBlobs;
  }

  /** Makes or replaces a file. A failure or an abort leaves what was there. */
  async write(path: string, contents: FileContents, options: FetchOptions = {}): Promise<{ bytes: number }> {
    checkOptions('files.write', options, rules.FETCH);
    checkText('the path', path);
    const scope = new Scope(this.#connection, options.signal);
    try {
      const source =
        typeof contents === 'string' ? new TextEncoder().encode(checkText('the text', contents)) : contents;
      const { sent, name } = importSource(source, options, this.#postsBlobs, scope);
      if (sent.kind === 'rows')
        throw new QuernError('argument', 'files.write takes text or bytes; for rows, use import');
      return { bytes: await this.#connection.call('writeFile', [path, sent, name], { signal: scope.signal }) };
    } finally {
      scope.end();
    }
  }

  async read(path: string, options: CallOptions = {}): Promise<ReadableStream<Uint8Array<ArrayBuffer>>> {
    checkOptions('files.read', options, rules.CALL);
    checkText('the path', path);
    return download(this.#connection, options, (push, manner) =>
      this.#connection.call('readFile', [path, push], manner),
    );
  }

  /** The sorted paths of the files in a folder and in those below it. */
  async list(folder = '', options: CallOptions = {}): Promise<string[]> {
    checkOptions('files.list', options, rules.CALL);
    return this.#connection.call('listFiles', [checkText('the folder', folder)], options);
  }

  /** Says whether there was such a file. */
  async remove(path: string, options: CallOptions = {}): Promise<boolean> {
    checkOptions('files.remove', options, rules.CALL);
    return this.#connection.call('removeFile', [checkText('the path', path)], options);
  }
}
