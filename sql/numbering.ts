import { unlessRefused } from '../base/reasons.ts';
import type { Parser } from './parser.ts';
import { plannedQuery } from './planned-query.ts';
import { splice } from './statements.ts';
import { tokenize } from './tokens.ts';
import { exprsIn } from './walk.ts';

/**
 * The statement with each `?` written as `$1`, `$2` and so on, so that a macro's argument can be repeated or moved. It
 * stays as it is unless DuckDB numbers them in the order of the text, which it need not: `position(? IN ?)`.
 */
export async function withNumberedParameters(sql: string, parser: Parser): Promise<string> {
  const parameters = sql.includes('?') ? tokenize(sql).filter(({ kind }) => kind === 'parameter') : [];
  if (parameters.length === 0 || parameters.some(({ text }) => text !== '?')) return sql;
  const numbered = splice(
    sql,
    parameters.map((token, index) => ({ ...token, text: ` $${index + 1} ` })),
  );
  const idsIn = async (statement: string): Promise<string[]> => {
    const { text, knowsParameters } = plannedQuery(statement);
    const parsed = knowsParameters ? await parser.parse(text).catch(unlessRefused) : undefined;
    return exprsIn(parsed?.query).flatMap((part) => (part.kind === 'parameter' ? [part.id] : []));
  };
  const [before, after] = await Promise.all([idsIn(sql), idsIn(numbered)]);
  return new Set(before).size === parameters.length && before.join() === after.join() ? numbered : sql;
}
