import type { DuckDBConnection } from '@duckdb/node-api';
import { foldName } from '../base/quote.ts';
import { rowsOf } from '../duckdb/engine.ts';
import type { FunctionClass, Functions } from './catalog.ts';
import { isSymbol, tokenize } from './tokens.ts';

const CLOCK = /^(now|today|current_date|get_current_timestamp|transaction_timestamp|current_localtimestamp|ago)$/;
/** DuckDB calls these consistent, but they tell of the session, the clock or the plan rather than of a value. */
const IMPURE =
  /^(current_\w+|session_user|user|alias|pg_\w+|has_\w+_privilege|json_(de)?serialize_\w+|nextval|currval|setval|getvariable|vector_type)$/;

/** A function that the user registered looks like a built-in without a description. These are the real ones. */
const UNDESCRIBED =
  /^(\W+|(json|variant)_\w+|(\w+_)?(to|from)_json(_strict)?|add|subtract|multiply|divide|mod|make_timestamptz|icu_sort_key)$/;

/** Classifies every function that a connection can call. It takes some 20 ms, so callers keep the result. */
export async function loadFunctions(connection: DuckDBConnection): Promise<Functions> {
  const rows = await rowsOf(
    connection,
    `SELECT DISTINCT function_name, function_type, stability, internal, macro_definition, description IS NULL
     FROM system.main.duckdb_functions()
     WHERE function_type IN ('scalar', 'macro', 'table_macro')`,
  );
  const classes = new Map<string, FunctionClass>();
  const bodies = new Map<string, string>();
  const macros = new Map<string, string>();
  const described = new Set(rows.filter((row) => !row[5]).map(([name]) => name));
  for (const [written, type, stability, internal, body] of rows) {
    const name = foldName(String(written));
    if (type !== 'scalar' && !internal) macros.set(name, `${macros.get(name) ?? ''} ${body}`);
    else if (type === 'macro') bodies.set(name, `${bodies.get(name) ?? ''} ${body}`);
    else if (type === 'scalar' && classes.get(name) !== 'volatile')
      classes.set(
        name,
        stability === 'CONSISTENT' && (described.has(written) || UNDESCRIBED.test(name)) ? 'pure' : 'volatile',
      );
  }

  const classOf = (name: string): FunctionClass => {
    if (macros.has(name)) return 'macro';
    if (CLOCK.test(name)) return 'clock';
    if (IMPURE.test(name)) return 'volatile';
    const body = bodies.get(name);
    if (body !== undefined && !classes.has(name)) {
      classes.set(name, 'other');
      classes.set(name, classOfBody(body));
    }
    return classes.get(name) ?? 'other';
  };
  /** A built-in macro is as pure as all that it calls. */
  const classOfBody = (body: string): FunctionClass => {
    const tokens = tokenize(body);
    const isCall = (index: number): boolean => tokens[index]?.kind !== 'symbol' && isSymbol(tokens[index + 1], '(');
    const syntax = /^(cast|try_cast|coalesce|and|or|not|in|when|then|else|case|is|from|between)$/;
    const called = tokens
      .filter(({ value }, index) => isCall(index) && !syntax.test(value))
      .map(({ value }) => classOf(value));
    if (called.includes('other') || /\b(select|over)\b/i.test(body)) return 'other';
    return called.every((found) => found === 'pure') && !/current_/i.test(body) ? 'pure' : 'volatile';
  };
  return { classOf, macroText: [...macros].map(String).sort().join(' ') };
}
