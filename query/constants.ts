import { DuckDBListValue } from '@duckdb/node-api';
import { foldName, quoteText } from '../base/quote.ts';
import { Refusal } from '../base/reasons.ts';
import { type Bound, rowsOf } from '../duckdb/engine.ts';
import { isRemote } from '../lake/paths/identity.ts';
import { isListable } from '../lake/paths/pattern.ts';
import { pathsOf } from '../lake/source.ts';
import type { Expr } from '../sql/ast.ts';
import type { Functions } from '../sql/catalog.ts';
import { readsClock } from '../sql/clock.ts';
import { refuseExpression } from '../sql/cnf.ts';
import type { BoundStatement, Site } from '../sql/document.ts';
import { rewrite, stringOf } from '../sql/expr.ts';
import { toSql } from '../sql/print.ts';
import { isSymbol } from '../sql/tokens.ts';
import type { Request } from './request.ts';
import type { Snapshot } from './user-session.ts';

export type ConstantOf = (expr: Expr) => Expr | undefined;

/** SQL that tells whether a string compares by anything but its bytes. DuckDB has no function that says so. */
export function isCollatedSql(sql: string): string {
  const like = (text: string): string => `(CASE WHEN false THEN ${sql} ELSE '${text}' END)`;
  return `(${like('a')} < 'B' OR ${like('\u00e9')} = 'e' OR ${like('\u00e9')} = 'e\u0301')`;
}

/** Gives the values of the statement's parameters and variables. A private connection cannot see the variables. */
export async function constantsOf(
  { documents, calls }: BoundStatement,
  functions: Functions,
  { session, parameters }: Request,
): Promise<ConstantOf> {
  const variables = new Map<string, Bound>();
  const isReadable = calls.has('getvariable') && functions.classOf('getvariable') !== 'macro' && !session.streaming;
  for (const { tokens } of isReadable ? documents.map(({ parsed }) => parsed) : []) {
    for (const [index, token] of tokens.entries()) {
      const name =
        token.value === 'getvariable' && isSymbol(tokens[index + 1], '(') && tokens[index + 2]?.kind === 'string'
          ? tokens[index + 2]?.value
          : undefined;
      const bound = name === undefined || variables.has(foldName(name)) ? undefined : await readVariable(name, session);
      if (name !== undefined && bound) variables.set(foldName(name), bound);
    }
  }
  return (expr) => {
    const name =
      expr.kind === 'call' && expr.name === 'getvariable' && expr.args[0]?.kind === 'literal'
        ? stringOf(expr.args[0])
        : undefined;
    const bound =
      expr.kind === 'parameter'
        ? parameters.get(expr.id)
        : name === undefined
          ? undefined
          : variables.get(foldName(name));
    return bound && { kind: 'bound', value: bound.value, type: bound.type, args: [] };
  };
}

/** Nothing for a value that would mean something else as a parameter. */
async function readVariable(name: string, { connection }: Request['session']): Promise<Bound | undefined> {
  const variable = `system.main.getvariable(${quoteText(name)})`;
  const result = await connection.runAndReadAll(`SELECT ${variable}, system.main.typeof(${variable})`);
  const [value = null, typeName] = result.getRows()[0] ?? [];
  const type = result.columnType(0);
  if (typeName === '"NULL"') return { value: null };
  if (String(type) !== typeName || /STRUCT|MAP|UNION|VARCHAR\[.*\[/.test(typeName)) return undefined;
  const text = typeName === 'VARCHAR' ? variable : typeName.startsWith('VARCHAR[') ? `${variable}[1]` : undefined;
  // The driver has dropped the byte order mark of any text in the value that starts with one.
  const hasMark = `system.main.contains(CAST(${variable} AS VARCHAR), system.main.chr(65279))`;
  const [[isAltered] = []] = text ? await rowsOf(connection, `SELECT (${isCollatedSql(text)}) OR ${hasMark}`) : [];
  return isAltered || value === null ? undefined : { value, type };
}

/** The globs that a scan reads. Throws a `Refusal` if they cannot be known, or listed as DuckDB would. */
export async function globsOf(
  site: Site,
  constantOf: ConstantOf,
  functions: Functions,
  snapshot: Snapshot,
  { runtime, signal }: Request,
): Promise<{ globs: string[]; isList: boolean }> {
  const expr = rewrite(site.paths, constantOf);
  if (refuseExpression(expr, -1, functions) || readsClock(expr, functions))
    throw new Refusal('unsupported-source', 'its paths are not constant');
  let globs = pathsOf(expr);
  let isList = expr.kind === 'call' && expr.name === 'list_value';
  if (!globs) {
    const parameters: Bound[] = [];
    const sql = `SELECT ${toSql(expr, parameters)}`;
    // However the expression fails, it gives no paths. The scan is then left for DuckDB to run or to reject.
    const [[value] = []] = await runtime.engine
      .rows(sql, parameters, { settings: snapshot.mirror, signal })
      .catch(() => []);
    isList = value instanceof DuckDBListValue;
    const items = value instanceof DuckDBListValue ? value.items : [value];
    globs = items.length > 0 && items.every((item) => typeof item === 'string') ? (items as string[]) : undefined;
  }
  if (!globs) throw new Refusal('unsupported-source', 'its paths are not strings');
  const { file_search_path: searchPath, home_directory: home } = snapshot.settings;
  const odd = globs.find(
    (glob) =>
      !isListable(glob) || (glob.startsWith('~') && home) || (searchPath && !glob.startsWith('/') && !isRemote(glob)),
  );
  if (odd !== undefined) throw new Refusal('unsupported-source', odd);
  return { globs, isList };
}
