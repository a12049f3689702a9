import { afterExplain, splitStatements } from './statements.ts';
import { firstTokens, isSymbol, isWord, type Token, tokenize } from './tokens.ts';

/** What a statement may change of what planning relies on. In doubt it is taken to change a thing. */
export interface Changes {
  readonly catalog?: boolean;
  readonly functions?: boolean;
  readonly settings?: boolean;
  readonly views?: boolean;
  readonly attaches?: boolean;
  readonly sandbox?: boolean;
  /** `ends` is certain, once the statement has succeeded. `unknown` may begin a transaction, end one, or both. */
  readonly transaction?: 'begins' | 'ends' | 'unknown';
}

const ANY_CREATION: Changes = {
  catalog: true,
  functions: true,
  settings: true,
  views: true,
  attaches: true,
  sandbox: true,
};
export const ANY_CHANGE: Changes = { ...ANY_CREATION, transaction: 'unknown' };

const TOUCH_ONLY_ROWS =
  'select from with values table insert update delete merge truncate describe summarize show'.split(' ');
const CHANGE_SETTINGS = ['set', 'reset', 'use', 'pragma', 'call'];
/** A dropped schema takes its macros with it, and an attached or copied database brings its own. */
const CHANGE_FUNCTIONS = ['macro', 'function', 'load', 'attach', 'detach', 'cascade', 'database'];
/** The pragmas and procedures that are known to switch something, or only to read. Any other may create things. */
const CREATES_NOTHING =
  /^((enable|disable|verify|show|duckdb|pragma)_\w+|(force_)?checkpoint|(table|storage|metadata)_info|database_(list|size)|show|version|platform)$/;
const SANDBOX_SETTING = /external|filesystem|allowed/i;
/** Enough to pass some opening brackets. */
const LEADING_TOKENS = 8;

/** Tells by the tokens, so that a word in a string, a comment or a quoted name counts for nothing. */
export function changesOf(sql: string): Changes {
  const all = splitStatements(sql).map(changesOfOne);
  const [only] = all;
  if (only && all.length === 1) return only;
  // A script may stop at any of its statements.
  const merged: Changes = Object.assign({}, ...all.map(onlyTrue));
  return merged.transaction ? { ...merged, transaction: 'unknown' } : merged;
}

function onlyTrue(changes: Changes): Changes {
  return Object.fromEntries(Object.entries(changes).filter(([, value]) => value));
}

function changesOfOne(sql: string): Changes {
  // Most statements are told by their start, which spares reading a long list of values.
  if (touchesOnlyRows(firstTokens(sql, LEADING_TOKENS))) return {};
  const all = tokenize(sql);
  const start = afterExplain(all);
  const tokens = all.slice(start);
  const [first] = tokens;
  if (touchesOnlyRows(tokens)) return {};
  if (isWord(first, 'begin', 'start')) return { transaction: 'begins' };
  if (isWord(first, 'commit', 'end', 'rollback', 'abort')) return { transaction: start === 0 ? 'ends' : 'unknown' };
  const callsUnknown = isWord(first, 'pragma', 'call') && !isKnownCall(tokens);
  // DuckDB replaces some pragmas by a script, as it does IMPORT: `PRAGMA import_database('dir')` runs `dir/schema.sql`.
  if (isWord(first, 'import') || (callsUnknown && isWord(first, 'pragma'))) return ANY_CHANGE;
  // An extension's procedure may create anything, but cannot begin or end the caller's transaction.
  if (callsUnknown) return ANY_CREATION;
  const has = (...words: string[]): boolean => tokens.some((token) => isWord(token, ...words));
  return {
    catalog: true,
    functions: has(...CHANGE_FUNCTIONS),
    settings: isWord(first, ...CHANGE_SETTINGS),
    // On DuckDB 2.0, `ALTER TABLE v RENAME TO w` renames a view too.
    views: has('view', 'database', 'rename'),
    attaches: has('attach'),
    sandbox: isWord(first, ...CHANGE_SETTINGS) && tokens.some(({ value }) => SANDBOX_SETTING.test(value)),
  };
}

/** `PRAGMA threads = 2` is another way to write SET. */
function isKnownCall([, name, next]: readonly Token[]): boolean {
  return isSymbol(next, '=') || (CREATES_NOTHING.test(name?.value ?? '') && !isSymbol(next, '.'));
}

function touchesOnlyRows(tokens: readonly Token[]): boolean {
  const first = tokens.find((token) => !isSymbol(token, '('));
  return isWord(first, ...TOUCH_ONLY_ROWS) || (isWord(tokens[0], 'copy') && !isWord(tokens[1], 'from'));
}

/** Whether the text is one statement that drops a view, or creates one that every connection sees. */
export function changesSharedView(sql: string): boolean {
  const [verb, ...rest] = firstTokens(sql, LEADING_TOKENS);
  const object = rest.find((token) => !isWord(token, 'or', 'replace'));
  return isWord(verb, 'create', 'drop') && isWord(object, 'view') && splitStatements(sql).length === 1;
}
