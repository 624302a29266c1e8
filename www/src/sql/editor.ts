// The SQL editor, by CodeMirror. Its text outlives a reload.

import {
  acceptCompletion,
  autocompletion,
  type CompletionSource,
  closeBrackets,
  closeCompletion,
  ifNotIn,
} from '@codemirror/autocomplete';
import { defaultKeymap, history, historyKeymap } from '@codemirror/commands';
import { SQLDialect, sql } from '@codemirror/lang-sql';
import { bracketMatching, HighlightStyle, syntaxHighlighting } from '@codemirror/language';
import { setDiagnostics } from '@codemirror/lint';
import { Compartment, type Extension } from '@codemirror/state';
import { EditorView, keymap, lineNumbers, placeholder } from '@codemirror/view';
import { tags } from '@lezer/highlight';
import { type Description, QuernError } from 'quern';
import { byId } from '../page/dom';
import { quoteName } from '../page/format';
import { recall, remember } from '../page/memory';

/** The names of SQL's functions, which the build takes from their reference. */
declare const SQL_FUNCTIONS: string[];

const EXAMPLE = 'select 6 * 7 as answer';
const KEYWORDS =
  `add all alter analyze and anti any as asc asof at between by case cast column conflict create cross cube
  current delete desc describe distinct do drop else end escape except exclude exists explain fetch filter first following
  from full group grouping groups having if ilike in include index inner insert intersect interval into is join key last
  lateral left like limit natural not nothing nulls offset on or order outer over partition preceding primary qualify range
  recursive rename replace right rollup row rows select semi set sets show summarize table tables then to truncate
  try_cast unbounded union update using values view when where window with zone`.split(/\s+/);

const dialect = SQLDialect.define({
  keywords: KEYWORDS.join(' '),
  types: 'boolean integer bigint double decimal text varchar binary date time timestamp',
  caseInsensitiveIdentifiers: true,
});

const colours = HighlightStyle.define([
  { tag: [tags.keyword, tags.typeName], color: 'var(--keyword)' },
  { tag: [tags.string, tags.number, tags.bool, tags.null], color: 'var(--literal)' },
  { tag: [tags.lineComment, tags.blockComment], color: 'var(--quiet)' },
]);

/** A name as it must be typed. */
export const typed = (name: string): string =>
  /^[\p{L}_][\p{L}\p{N}_]*$/u.test(name) && !KEYWORDS.includes(name.toLowerCase()) ? name : quoteName(name);

/** CodeMirror offers a table's columns only after its name and a dot, so all columns are offered by themselves too. */
function language(tables: Description[]): Extension {
  const offer = (label: string, type: string, detail?: string) => ({ label, apply: typed(label), type, detail });
  const columnsOf = ({ columns }: Description) => columns.map(({ name, type }) => offer(name, 'property', type));
  const entries = tables.map((table) => [
    table.name.replaceAll('.', '\\.'),
    { self: offer(table.name, 'type', 'table'), children: columnsOf(table) },
  ]);
  const options = [
    ...tables.flatMap(columnsOf).map((column) => ({ ...column, boost: 1 })),
    ...SQL_FUNCTIONS.map((label) => ({ label, type: 'function', detail: '()' })),
  ];
  const words: CompletionSource = (context) => {
    const word = context.matchBefore(/[\p{L}\p{N}_]+/u);
    return word || context.explicit ? { from: word?.from ?? context.pos, options } : null;
  };
  const autocomplete = ifNotIn(
    ['String', 'QuotedIdentifier', 'LineComment', 'BlockComment', 'CompositeIdentifier', '.'],
    words,
  );
  return [sql({ dialect, schema: Object.fromEntries(entries) }), dialect.language.data.of({ autocomplete })];
}

/** The last statement of some SQL, whose result is the one shown, if it is a query. */
export function lastQuery(text: string): string | undefined {
  const statements = dialect.language.parser.parse(text).topNode.getChildren('Statement');
  const last = statements.map(({ from, to }) => text.slice(from, to)).findLast((own) => own !== ';');
  return last && /^(\(|(select|from|with|values)\b)/i.test(last) ? last : undefined;
}

export class SqlEditor {
  readonly #language = new Compartment();
  readonly #view = new EditorView({
    parent: byId('editor'),
    doc: recall('sql') ?? '',
    extensions: [
      this.#language.of(language([])),
      [
        lineNumbers(),
        history(),
        closeBrackets(),
        bracketMatching(),
        autocompletion({ icons: false }),
        syntaxHighlighting(colours),
      ],
      placeholder(EXAMPLE),
      EditorView.lineWrapping,
      // The page runs the query on this key. Tab only completes, so that it can also leave the editor.
      keymap.of([
        { key: 'Mod-Enter', run: () => true },
        { key: 'Tab', run: acceptCompletion },
        ...defaultKeymap,
        ...historyKeymap,
      ]),
      EditorView.contentAttributes.of({ 'aria-label': 'SQL', 'aria-describedby': 'sql-keys', tabindex: '0' }),
      EditorView.updateListener.of(({ docChanged, state }) => docChanged && remember('sql', state.doc.toString())),
    ],
  });

  setText(insert: string): void {
    this.#view.dispatch({ changes: { from: 0, to: this.#view.state.doc.length, insert } });
  }

  setTables(tables: Description[]): void {
    this.#view.dispatch({ effects: this.#language.reconfigure(language(tables)) });
  }

  /** Runs the selection, or else the whole text, or else the example shown in grey. An error is marked in its place. */
  async run<T>(work: (sql: string) => Promise<T>): Promise<T> {
    const view = this.#view;
    const { doc, selection } = view.state;
    const [from, to] = selection.main.empty ? [0, doc.length] : [selection.main.from, selection.main.to];
    const text = doc.sliceString(from, to);
    closeCompletion(view);
    view.dispatch(setDiagnostics(view.state, []));
    try {
      return await work(text.trim() ? text : EXAMPLE);
    } catch (error) {
      // A place in a file is none in the editor, and nor is one in text that has changed since.
      if (error instanceof QuernError && error.line && !error.file && view.state.doc === doc) {
        const [start, end] = wordAt(text, error.line, error.column ?? 1);
        view.dispatch(
          setDiagnostics(view.state, [
            { from: from + start, to: from + end, severity: 'error', message: error.message },
          ]),
        );
        view.dispatch({ effects: EditorView.scrollIntoView(from + start) });
      }
      throw error;
    }
  }
}

/** An error's column counts characters, and the editor UTF-16 units. */
function wordAt(text: string, line: number, column: number): [number, number] {
  const lines = text.split('\n');
  const before = [...lines.slice(0, line - 1), [...(lines[line - 1] ?? '')].slice(0, column - 1).join('')];
  const start = Math.min(text.length, before.join('\n').length);
  return [start, start + (/^(?:[\p{L}\p{N}_]+|"[^"]*"|'[^']*'|.)/u.exec(text.slice(start))?.[0].length ?? 0)];
}
