import { unlessRefused } from '../base/reasons.ts';
import type { Functions } from '../sql/catalog.ts';
import { withNumberedParameters } from '../sql/numbering.ts';
import { type PlannedQuery, plannedQuery } from '../sql/planned-query.ts';
import { formatOfFunction } from '../sql/reader.ts';
import { sourcesIn } from '../sql/sources.ts';
import { subqueryMacrosIn, withSubqueryMacros } from '../sql/subquery-macros.ts';
import { tokenize } from '../sql/tokens.ts';
import { catalogOf } from './analyse.ts';
import { functionsFor } from './functions.ts';
import { macroSource } from './macro-source.ts';
import type { Request } from './request.ts';

export interface Respelled {
  /** It means what the written statement does, and takes its place only if files are skipped. */
  readonly sql: string;
  readonly planned: PlannedQuery;
  readonly functions: Functions;
  /** The list of functions from which scalar macros were written into `sql`, if any were. */
  readonly inlinedFrom?: Functions | undefined;
}

/** The statement in a spelling in which its macros can be followed. One that calls none stays as it is. */
export async function respell(written: string, request: Request, planned = plannedQuery(written)): Promise<Respelled> {
  const { session, runtime } = request;
  // A first statement waits for both, and they use different connections.
  const [snapshot] = await Promise.all([session.snapshot(), runtime.parser.parse(planned.text).catch(unlessRefused)]);
  const functions = await functionsFor(planned.text, snapshot, request);
  const catalog = catalogOf(snapshot, functions);
  const hasSubqueryMacros = functions.macroIds.size > 0 && subqueryMacrosIn(tokenize(written), catalog).length > 0;
  const mayMoveMarks =
    written.includes('?') && (hasSubqueryMacros || sourcesIn(written).calls.some((name) => !formatOfFunction(name)));
  const numbered = mayMoveMarks ? await withNumberedParameters(written, runtime.parser) : written;
  const context = { catalog, parser: runtime.parser, source: macroSource(snapshot, request) };
  const sql = hasSubqueryMacros ? await withSubqueryMacros(numbered, context) : numbered;
  return sql === written
    ? { sql, planned, functions }
    : { sql, planned: plannedQuery(sql), functions, inlinedFrom: sql === numbered ? undefined : functions };
}
