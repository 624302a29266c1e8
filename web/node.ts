// The package's entry for Node.

import type { Database } from './database.js';
import { nodePlatform } from './host/node.js';
import { deleteOn, openOn } from './open.js';
import type { OpenOptions } from './types.js';

export * from './public.js';

/** Opens a database, and creates it if there is none of that name. */
export function open(options: OpenOptions = {}): Promise<Database> {
  return openOn(nodePlatform(), options);
}

/** Deletes a database that is not open. A missing one is no error. */
export function deleteDatabase(name?: string): Promise<void> {
  return deleteOn(nodePlatform(), name);
}
