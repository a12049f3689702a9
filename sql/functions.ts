import { isDeepStrictEqual } from 'node:util';
import type { DuckDBConnection, DuckDBValue } from '@duckdb/node-api';
import { groupBy } from '../base/collections.ts';
import { foldName, quoteName, quoteText } from '../base/quote.ts';
import { type Engine, rowsOf } from '../duckdb/engine.ts';
import { planIsAboutMacro } from '../duckdb/failures.ts';
import type { FunctionClass, Functions, Macro } from './catalog.ts';
import { formatOfFunction } from './reader.ts';
import { isSymbol, tokenize } from './tokens.ts';

const CLOCK = /^(now|today|current_date|get_current_timestamp|transaction_timestamp|current_localtimestamp|ago)$/;
/** DuckDB calls these consistent, but they tell of the session, the clock or the plan rather than of a value. */
const IMPURE =
  /^(current_\w+|session_user|user|alias|pg_\w+|has_\w+_privilege|json_(de)?serialize_\w+|nextval|currval|setval|getvariable|vector_type)$/;

/** A function that the user registered looks like a built-in without a description. These are the real ones. */
const UNDESCRIBED =
  /^(\W+|(json|variant)_\w+|(\w+_)?(to|from)_json(_strict)?|add|subtract|multiply|divide|mod|make_timestamptz|icu_sort_key)$/;

/** What `macroIn` reads. */
const MACRO_COLUMNS = 'function_oid, database_name, schema_name, parameters, parameter_types';
const IS_MACRO = "NOT internal AND function_type IN ('macro', 'table_macro')";

function macroIn([name, type, , , body, , details]: readonly DuckDBValue[]): Omit<Macro, 'shadows'> {
  const [id, database, schema, names, types] = JSON.parse(String(details));
  return {
    ...{ id: String(id), database, schema, name: String(name), body: String(body) },
    kind: type === 'macro' ? 'scalar' : 'table',
    parameters: names.map((parameter: string, index: number) => ({ name: parameter, type: types[index] ?? undefined })),
  };
}

/** Whether a connection sees just these macros. It takes nearly as long as listing all functions. */
export async function seesMacros(connection: DuckDBConnection, { macroIds }: Functions): Promise<boolean> {
  const rows = await rowsOf(connection, `SELECT function_oid FROM system.main.duckdb_functions() WHERE ${IS_MACRO}`);
  return isDeepStrictEqual(new Set(rows.map(String)), macroIds);
}

const UNKNOWN_ARGUMENT = '"no such parameter" := 1';

/**
 * Listing functions is slow, but a macro gives itself away when it is called with a parameter that it does not have.
 * The calls are bound, and not run, on a private connection that searches the user's schemas.
 */
export async function mayBeMacros(engine: Engine, names: readonly string[], searchPath: string): Promise<boolean> {
  const calls = names.flatMap((name) =>
    (formatOfFunction(name) ? ['SELECT', 'FROM'] : ['SELECT']).map(
      (verb) => `${verb} ${quoteName(name)}(${UNKNOWN_ARGUMENT})`,
    ),
  );
  const sql = `SELECT ${calls.map((call) => `system.main.json_serialize_plan(${quoteText(call)})`).join(', ')}`;
  // The search path may name a schema that only the user's transaction has. Whatever failed, nothing is ruled out.
  const [plans] = await engine.rows(sql, [], { settings: { search_path: searchPath } }).catch(() => []);
  return plans?.some((plan) => planIsAboutMacro(String(plan))) ?? true;
}

/** Classifies every function that a connection can call. It takes some 20 ms, so callers keep the result. */
export async function loadFunctions(connection: DuckDBConnection): Promise<Functions> {
  const all = await rowsOf(
    connection,
    `SELECT DISTINCT function_name, function_type, stability, internal, macro_definition, description IS NULL,
       CASE WHEN ${IS_MACRO} THEN system.main.json_array(${MACRO_COLUMNS}) END
     FROM system.main.duckdb_functions()`,
  );
  const rows = all.filter(([, type]) => /^(scalar|macro|table_macro)$/.test(String(type)));
  const others = new Set(all.filter((row) => row[6] === null).map(([name]) => foldName(String(name))));
  const own = all
    .filter((row) => row[6] !== null)
    .map((row) => ({ ...macroIn(row), shadows: others.has(foldName(String(row[0]))) }));
  const named = groupBy(own, ({ name }) => foldName(name));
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
  return {
    classOf,
    isKnown: (name) => others.has(name) || named.has(name),
    macrosOf: (name) => named.get(name) ?? [],
    macroIds: new Set(own.map(({ id }) => id)),
    hasTemporaryMacros: own.some(({ database }) => database === 'temp'),
    macroText: [...macros].map(String).sort().join(' '),
  };
}
