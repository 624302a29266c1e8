import type { Connection } from './connection.js';
import { QuernError } from './errors.js';
import * as rules from './options.js';
import { checkOptions, checkText, nameList, tableName } from './options.js';
import { Result } from './result.js';
import type {
  AppendOptions,
  CallOptions,
  Description,
  FindOptions,
  Imported,
  IndexOptions,
  Key,
  Keys,
  PreloadOptions,
  Row,
  Source,
} from './types.js';
import { encodeKey, encodeKeys } from './values/keys.js';

/** What a table asks of its database. */
export interface Owner {
  connection: Connection;
  append(table: string, source: Source, options: AppendOptions): Promise<Imported>;
  drop(table: string, options: CallOptions): Promise<void>;
}

const indexName = (name: unknown) => checkText("the index's name", name);

/** One table's methods. The table need not exist until one is called. */
export class Table {
  readonly name: string;
  readonly #owner: Owner;

  /** @internal */
  constructor(name: string, owner: Owner) {
    this.name = name;
    this.#owner = owner;
  }

  /** The row with that key, or null. */
  async find<T = Row>(key: Key, options: FindOptions = {}): Promise<T | null> {
    checkOptions('find', options, rules.FIND);
    const { signal, ...forms } = options;
    const packed = await this.#owner.connection.call('find', [tableName(this.name), encodeKey(key)], { signal });
    return new Result(packed, 0).rows<T>(forms)[0] ?? null;
  }

  /** The rows that have one of the keys, or whose key begins with one, in key order and each once. */
  async findMany(keys: Keys, options: CallOptions = {}): Promise<Result> {
    const started = performance.now();
    checkOptions('findMany', options, rules.CALL);
    const packed = await this.#owner.connection.call('findMany', [tableName(this.name), encodeKeys(keys)], options);
    return new Result(packed, performance.now() - started);
  }

  /** Adds rows, matching columns by name. */
  async append(source: Source, options: AppendOptions = {}): Promise<Omit<Imported, 'columns'>> {
    checkOptions('append', options, rules.APPEND);
    const { columns: _, ...appended } = await this.#owner.append(this.name, source, options);
    return appended;
  }

  /** Builds an index in the table's file, or for an attachment in memory. */
  async createIndex(name: string, options: IndexOptions): Promise<void> {
    checkOptions('createIndex', options, rules.INDEX);
    const { on, kind = 'sorted', include, where } = options;
    if (on === undefined) throw new QuernError('argument', `createIndex needs the option "on", such as { on: 'city' }`);
    const index = {
      name: indexName(name),
      kind,
      on: nameList(on),
      include: nameList(include),
      where: where && checkText("the index's condition", where),
    };
    return this.#owner.connection.call('createIndex', [tableName(this.name), index], options);
  }

  async dropIndex(name: string, options: CallOptions = {}): Promise<void> {
    checkOptions('dropIndex', options, rules.CALL);
    return this.#owner.connection.call('dropIndex', [tableName(this.name), indexName(name)], options);
  }

  /** Keeps an index in memory, or without `index` the table itself. Gives the bytes held. */
  async preload(options: PreloadOptions = {}): Promise<{ bytes: number }> {
    checkOptions('preload', options, rules.PRELOAD);
    const { index, level = 'upper' } = options;
    return { bytes: await this.#owner.connection.call('preload', [tableName(this.name), level, index], options) };
  }

  async describe(options: CallOptions = {}): Promise<Description> {
    checkOptions('describe', options, rules.CALL);
    return this.#owner.connection.call('describe', [tableName(this.name)], options);
  }

  drop(options: CallOptions = {}): Promise<void> {
    return this.#owner.drop(this.name, options);
  }
}
