import type { DuckDBConnection } from '@duckdb/node-api';
import { at } from '../base/errors.ts';
import { Refusal } from '../base/reasons.ts';
import { inspectStatement } from '../connector/tight.ts';
import { causeOf } from '../duckdb/failures.ts';
import { LIMITS } from '../indexes/build/limits.ts';
import { expectedSplits } from '../indexes/build/splitting.ts';
import { type Codec, codecFor } from '../indexes/keys/codec.ts';
import { type IndexKind, KINDS } from '../indexes/kinds/index.ts';
import type { Need } from '../indexes/kinds/kind.ts';
import { isDerived } from '../indexes/lookup/file-names.ts';
import type { IndexedLake } from '../indexes/lookup/indexed-lake.ts';
import type { OpenIndex } from '../indexes/lookup/open-indexes.ts';
import type { BoundQuery } from '../query/analyse.ts';
import type { OpenScan } from '../query/open-scan.ts';
import type { Expr, Field } from '../sql/ast.ts';
import { readsClock } from '../sql/clock.ts';
import { contains, fieldsOf, hasField, isOp, rewrite } from '../sql/expr.ts';
import { displayField, fingerprint } from '../sql/print.ts';
import { readsOf } from '../sql/read-columns.ts';
import type { LoggedQuery } from './log.ts';

/** What one query asks of one field. */
export interface Demand {
  readonly field: Field;
  /** Absent where the values are not in the log, as with a parameter or the keys of a join. */
  readonly test: Expr | undefined;
  readonly needs: Need | 'first-rows';
}

export function serves(kind: IndexKind, { needs }: Pick<Demand, 'needs'>): boolean {
  return needs === 'first-rows' ? KINDS[kind].isOrdered : KINDS[kind].serves.includes(needs);
}

/** A column of the files that an index could include. */
export interface ReadColumn {
  /** As SQL spells it. */
  readonly column: string;
  readonly codec: Codec;
}

export interface Scan {
  /** All the columns that it reads from the files. Absent if no index could hold them. */
  readonly reads?: readonly ReadColumn[] | undefined;
  readonly demands: readonly Demand[];
  readonly times: number;
}

export interface LakeWorkload {
  readonly source: string;
  readonly lake: IndexedLake;
  /** See `expectedSplits`. */
  readonly splits: number | undefined;
  readonly indexes: readonly OpenIndex[];
  readonly scans: Scan[];
  /** The fingerprints of all fields that any filter reads, or that a query reads alone. */
  readonly filtered: Set<string>;
}

/** Sorts a log's scans by lake. The queries are only analysed, never run. */
export async function workloadsOf(
  connection: DuckDBConnection,
  queries: readonly LoggedQuery[],
  skipped: string[],
): Promise<LakeWorkload[]> {
  const workloads = new Map<string, LakeWorkload>();
  for (const { sql, times } of queries) {
    const skip = (why: string): undefined => void skipped.push(`${sql.slice(0, 80)}: ${why}`);
    const inspected = await inspectStatement(connection, sql).catch((error: unknown) =>
      skip((error instanceof Refusal && error.reason.detail) || causeOf(error)),
    );
    if (!inspected) continue;
    if (inspected.statement.hasUnknownTables) skip('it names a table that is not known; map it to its files');
    for (const why of inspected.refusals.values()) skip(why.detail ?? why.message);
    for (const use of inspected.uses) {
      const scan = inspected.opened.find(({ site }) => site === use.site);
      if (!scan) continue;
      const key = JSON.stringify([scan.patterns.map(({ folder, rest }) => [folder, rest]), scan.lake.reader]);
      const workload = workloads.get(key) ?? {
        source: scan.site.source,
        lake: scan.lake,
        splits: expectedSplits({ lake: scan.lake, limits: LIMITS, settings: inspected.snapshot.settings }),
        indexes: scan.indexes.usable,
        scans: [],
        filtered: new Set(),
      };
      workloads.set(key, workload);
      const { clauses, dropped, links } = at(inspected.predicates, use.id);
      const known = clauses.map(
        (clause): Expr => (clause.length === 1 ? at(clause, 0) : { kind: 'op', op: 'or', args: clause }),
      );
      const unbound = dropped
        .map(({ expr }) => expr)
        .filter((expr) => contains(expr, ({ kind }) => kind === 'parameter'));
      const linked = links.flatMap(({ conditions }) => conditions);
      const ranked = use.rankings?.map(({ expr }) => expr) ?? [];
      const demands = [
        ...known.flatMap((test) =>
          demandOf(test, readsClock(test, inspected.catalog.functions) ? undefined : test, needsOf(test)),
        ),
        ...unbound.flatMap((expr) => demandOf(expr, undefined, needsOf(expr))),
        ...linked.flatMap((expr) => demandOf(expr, undefined, needsOf(expr))),
        ...ranked.flatMap((expr) => (expr.kind === 'field' ? demandOf(expr, undefined, 'first-rows') : [])),
      ];
      for (const field of [...known, ...unbound, ...ranked, ...linked].flatMap(fieldsOf))
        workload.filtered.add(fingerprint(field));
      const isAlone = inspected.uses.every((other) => other === use || other.site !== use.site);
      const read = isAlone ? fieldsRead(scan, inspected) : undefined;
      // An index on the only column that is read answers counts by itself.
      if (read?.length === 1) workload.filtered.add(fingerprint(at(read, 0)));
      workload.scans.push({
        times,
        reads: read?.map((field) => ({ column: displayField(field), codec: codecFor(field.type.sql) as Codec })),
        demands: demands.filter(({ field }) => !isDerived(field, scan.lake)),
      });
    }
  }
  return [...workloads.values()];
}

/** The columns that a statement reads from a scan's files, if they are known and an index could hold each. */
function fieldsRead({ site, lake }: OpenScan, { statement, catalog }: BoundQuery): Field[] | undefined {
  const fields = readsOf(site, lake.columns, statement, catalog.functions)
    ?.columns.map(({ name, type }): Field => ({ kind: 'field', use: 0, path: [name], type, args: [] }))
    .filter((field) => !isDerived(field, lake));
  return fields?.every(({ type }) => codecFor(type.sql)) ? fields : undefined;
}

function demandOf(expr: Expr, test: Expr | undefined, needs: Demand['needs']): Demand[] {
  const [field, ...others] = fieldsOf(expr);
  return field && others.every((other) => fingerprint(other) === fingerprint(field)) ? [{ field, test, needs }] : [];
}

/** An element asks of an index what a column of its type would. */
function asScalar(part: Expr): Expr | undefined {
  const [list] = isOp(part, 'element') ? part.args : [];
  return list?.kind === 'field' ? { ...list, type: list.type.element ?? list.type } : undefined;
}

function needsOf(expr: Expr): Demand['needs'] {
  if (isOp(expr, 'some')) return needsOf(rewrite(at(expr.args, 0), asScalar));
  if (isOp(expr, 'or')) return expr.args.every((atom) => needsOf(atom) === 'equality') ? 'equality' : 'order';
  const [subject, pattern] = expr.args;
  const isBare = expr.args.every((arg) => arg.kind === 'field' || !hasField(arg));
  if (isBare && (isOp(expr, '=', 'in', 'any') || (subject?.kind === 'field' && subject.type.element)))
    return 'equality';
  const isInfix =
    expr.kind === 'call' &&
    (/^(~~\*|contains|regexp_matches|regexp_full_match)$/.test(expr.name) ||
      (expr.name === '~~' && !(pattern?.kind === 'literal' && /^[^%_]/.test(pattern.text))));
  return isBare && isInfix ? 'infix' : 'order';
}
