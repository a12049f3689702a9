import { quoteName, quoteText } from '../base/quote.ts';
import { rowsOf } from '../duckdb/engine.ts';
import { candidateMacrosIn } from '../duckdb/failures.ts';
import type { Macro } from '../sql/catalog.ts';
import type { MacroSource } from '../sql/macros.ts';
import type { Request } from './request.ts';
import type { Snapshot } from './user-session.ts';

/** What a name finds depends on the catalog and the search path, so it is known for as long as a snapshot is. */
const known = new WeakMap<Snapshot, Map<string, readonly string[]>>();

export function macroSource(snapshot: Snapshot, { session, parameters }: Request): MacroSource {
  return {
    async signaturesOf(names: readonly string[], { id, kind }: Macro): Promise<readonly string[]> {
      const signatures = known.get(snapshot) ?? new Map<string, readonly string[]>();
      known.set(snapshot, signatures);
      const name = names.map(quoteName).join('.');
      const key = `${id} ${name}`;
      if (!signatures.has(key) && !session.streaming) {
        await session.requireCatalog();
        // The call is bound but not run, and its error comes back as a value, so it aborts no transaction.
        const call = `${kind === 'table' ? 'FROM' : 'SELECT'} ${name}("no such parameter" := 1)`;
        const [[outcome] = []] = await rowsOf(
          session.connection,
          `SELECT system.main.json_serialize_plan(${quoteText(call)})`,
        );
        signatures.set(key, candidateMacrosIn(JSON.parse(String(outcome)).error_message ?? ''));
      }
      return signatures.get(key) ?? [];
    },
    boundValue(expr) {
      const bound = expr.kind === 'parameter' ? parameters.get(expr.id) : undefined;
      return bound && { kind: 'bound', value: bound.value, type: bound.type, args: [] };
    },
  };
}
