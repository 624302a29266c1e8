// The keys and indexes that the look-up suites give the tables.

const index = (name, kind, ...on) => ({ name, kind, on });
/** For work that no peer takes part in. */
const quernOnly = (definition) => ({ ...definition, quernOnly: true });

const SETUPS = {
  employee: {
    key: ['id'],
    indexes: [
      index('by_salary', 'sorted', 'salary'),
      index('by_city', 'hash', 'city'),
      quernOnly(index('by_person', 'sorted', 'name', 'birthday')),
      quernOnly(index('in_name', 'text', 'name')),
    ],
  },
  // Inference keeps T and F as text, and the peers are given them as booleans.
  voicebill: { key: ['Subscriber'], types: { isLocal: 'boolean' }, indexes: [index('in_company', 'text', 'Company')] },
  kv: { key: ['id'], indexes: [] },
  accounts: {
    key: ['email'],
    indexes: [
      index('by_id', 'sorted', 'id'),
      index('by_phone', 'hash', 'phone'),
      index('by_team', 'sorted', 'team', 'signed_up'),
      index('by_signup', 'sorted', 'signed_up'),
      index('in_name', 'text', 'name'),
    ],
    // SQLite's text index refers to rows by a whole number.
    rowNumber: 'id',
  },
};

/** `table`, stored with other `settings` in a database of its own. */
export const variant = (table, label, settings) => ({ ...table, database: `${table.name}-${label}`, ...settings });

export const keyed = (table) => variant(table, 'keyed', SETUPS[table.name]);

export const hasIndexes = (name) => SETUPS[name]?.indexes.length > 0;
