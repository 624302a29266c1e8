/** What kind of thing went wrong. These are the codes of `crate/store/src/error.rs`. */
export type ErrorCode =
  | 'syntax'
  | 'unsupported'
  | 'not_found'
  | 'exists'
  | 'key'
  | 'type'
  | 'conversion'
  | 'overflow'
  | 'argument'
  | 'format'
  | 'corrupt'
  | 'changed'
  | 'outgrown'
  | 'quota'
  | 'storage'
  | 'network'
  | 'read_only'
  | 'busy'
  | 'memory'
  | 'limit'
  | 'script'
  | 'connector'
  | 'aborted'
  | 'closed'
  | 'internal';

/** Where in the input an error lies. Lines and columns count from 1. */
export interface Place {
  file?: string;
  /** Of a script, such as `B3`. */
  cell?: string;
  line?: number;
  column?: number;
}

export class QuernError extends Error {
  override readonly name = 'QuernError';
  readonly code: ErrorCode;
  declare readonly file?: string;
  declare readonly cell?: string;
  declare readonly line?: number;
  declare readonly column?: number;

  constructor(code: ErrorCode, message: string, { file, cell, line, column, cause }: Place & { cause?: unknown } = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    if (file !== undefined) this.file = file;
    if (cell !== undefined) this.cell = cell;
    if (line !== undefined) this.line = line;
    if (column !== undefined) this.column = column;
  }
}

/** An error as a plain object, since a message between threads would lose its class and its fields. */
export interface SentError extends Place {
  code: ErrorCode;
  message: string;
}

export function sendError(error: unknown): SentError {
  const { code, message, file, cell, line, column } = asQuernError(
    error,
    'internal',
    'a fault in Quern stopped this call',
  );
  return { code, message, file, cell, line, column };
}

export function receiveError(sent: SentError): QuernError {
  return new QuernError(sent.code, sent.message, sent);
}

/** Passes a `QuernError` on, and wraps anything else. */
export function asQuernError(cause: unknown, code: ErrorCode, context: string, file?: string): QuernError {
  return cause instanceof QuernError ? cause : new QuernError(code, `${context}: ${messageOf(cause)}`, { cause, file });
}

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

export function closedError(): QuernError {
  return new QuernError('closed', 'the database has been closed; open it again');
}
