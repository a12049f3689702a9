import { type Reason, Refusal } from '../base/reasons.ts';
import { type Comparison, type Expr, type Field, UNKNOWN_TYPE } from './ast.ts';
import type { Functions } from './catalog.ts';
import { type Clause, comparesField, forUse, toCnf } from './cnf.ts';
import { conjunctsOf, fieldsOf, hasField, rewrite } from './expr.ts';
import { LIMITS } from './limits.ts';
import { equalFields, type Link, linksOf } from './links.ts';
import { fingerprint } from './print.ts';
import type { Analysis } from './pushdown.ts';
import type { Use } from './use.ts';

/** All that the statement says about which rows of one use matter. */
export interface Predicate {
  readonly clauses: readonly Clause[];
  /** Conditions that gave no clause. */
  readonly dropped: readonly { readonly expr: Expr; readonly reason: Reason }[];
  readonly links: readonly Link[];
}

export const MIRRORED: Readonly<Record<Comparison, Comparison>> = {
  '=': '=',
  '<>': '<>',
  '<': '>',
  '<=': '>=',
  '>': '<',
  '>=': '<=',
  'IS DISTINCT FROM': 'IS DISTINCT FROM',
  'IS NOT DISTINCT FROM': 'IS NOT DISTINCT FROM',
};

const MAX_HOPS = 3;

/** Each use's predicate, by its id. Comparisons also cross the keys of equi-joins. */
export function predicatesOf(analysis: Analysis, functions: Functions, binaryStrings: boolean): Predicate[] {
  let predicates = analysis.uses.map((use) => ownPredicate(use, analysis, functions, binaryStrings));
  for (let hop = 0; hop < MAX_HOPS && predicates.some(({ links }) => links.length > 0); hop++) {
    const known = predicates;
    predicates = known.map((predicate) => {
      const crossed = predicate.links.flatMap(equalFields).flatMap((pair) => cross(pair, known));
      const clauses = new Map(
        [...predicate.clauses, ...crossed].map((clause) => [clause.map(fingerprint).join(), clause]),
      );
      return { ...predicate, clauses: [...clauses.values()].slice(0, LIMITS.clauses) };
    });
  }
  return predicates;
}

function ownPredicate(use: Use, analysis: Analysis, functions: Functions, binaryStrings: boolean): Predicate {
  const clauses: Clause[] = [];
  const dropped: Predicate['dropped'][number][] = [];
  const links: Link[] = [];
  for (const { expr, nullable } of use.filters) {
    const context = { use: use.id, nullable, functions, binaryStrings, subqueries: analysis.subqueries };
    const unserved: { expr: Expr; reason: Reason; hasClauses: boolean }[] = [];
    for (const conjunct of conjunctsOf(expr)) {
      let why: Reason | undefined;
      const found = toCnf(conjunct, context, (cause) => {
        why ??= cause;
      });
      clauses.push(...found);
      if (why) unserved.push({ expr: forUse(conjunct, use.id), reason: why, hasClauses: found.length > 0 });
      if (clauses.length > LIMITS.clauses) throw new Refusal('too-large', `more than ${LIMITS.clauses} clauses`);
    }
    const linked = linksOf(
      unserved.map((some) => some.expr),
      { ...context, analysis },
    );
    links.push(...linked.map(({ link }) => link));
    const isLinked = new Set(linked.flatMap(({ from }) => from));
    for (const { hasClauses, ...some } of unserved) {
      const fields = fieldsOf(some.expr);
      const isForeign = fields.length > 0 && fields.every((field) => field.use !== use.id);
      if (!hasClauses && !isLinked.has(some.expr) && !isForeign) dropped.push(some);
    }
  }
  return { clauses, dropped, links };
}

const SMALL_INTEGER = /^(TINYINT|SMALLINT|INTEGER|BIGINT|UTINYINT|USMALLINT|UINTEGER)$/;

/** Whether two types hold the same values in the same order, as far as both can hold them. */
export function areCompatible(a: string, b: string): boolean {
  return (a === b && a !== UNKNOWN_TYPE) || (SMALL_INTEGER.test(a) && SMALL_INTEGER.test(b));
}

/** The other side's comparisons on its key, restated for this side's. */
function cross({ mine, other }: { mine: Field; other: Field }, predicates: readonly Predicate[]): Clause[] {
  if (!areCompatible(mine.type.sql, other.type.sql)) return [];
  if (other.type.members || other.type.element) return [];
  const key = fingerprint(other);
  const isOnKey = (atom: Expr): boolean =>
    !hasField(atom) || (comparesField(atom) && fieldsOf(atom).every((field) => fingerprint(field) === key));
  return (predicates[other.use]?.clauses ?? [])
    .filter((clause) => clause.every(isOnKey))
    .map((clause) => clause.map((atom) => rewrite(atom, (part) => (part.kind === 'field' ? mine : undefined))));
}
