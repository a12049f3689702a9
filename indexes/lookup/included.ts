import { groupBy } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { foldName } from '../../base/quote.ts';
import type { Expr } from '../../sql/ast.ts';
import type { Clause } from '../../sql/cnf.ts';
import { hasField, raw, rewrite } from '../../sql/expr.ts';
import { codecFor } from '../keys/codec.ts';
import { conditionOf, isSubject } from '../keys/conditions.ts';
import { ANY_KEY, type KeySet } from '../keys/key-set.ts';
import { includedNames } from '../storage/format.ts';
import type { LookupContext } from './context.ts';
import { holdingOf } from './holding.ts';
import { clausesOn, labelOf, type Member, type OpenIndex } from './open-indexes.ts';
import type { IndexedScan } from './pruner.ts';

/** An index with an entry for each row, in the segments whose parts hold the same columns of the scan. */
export interface Holder {
  readonly index: OpenIndex;
  /** By folded name, the SQL that gives a column's value, in the scan's type, from a row of a part. */
  readonly columns: ReadonlyMap<string, string>;
  readonly includes: boolean;
  readonly label: string;
}

/** The text of this type depends on the calendar, so it does not give the same value in every session. */
const UNSTEADY_TYPE = 'TIMESTAMPTZ_NS';

export function holdersOf(scan: IndexedScan): Holder[] {
  return scan.indexes.usable
    .filter(({ kind, subject }) => kind.mayInclude && !subject.element)
    .flatMap((index) => {
      const held = index.members.map((member) => ({ member, columns: columnsIn(member, scan) }));
      return [...groupBy(held, ({ columns }) => JSON.stringify(columns)).values()].map((alike): Holder => {
        const { columns } = at(alike, 0);
        const included = columns.filter(({ source }) => source !== 'v').map(({ name }) => name);
        return {
          index: { ...index, members: alike.map(({ member }) => member) },
          columns: new Map(columns.map(({ name, sql }) => [foldName(name), sql])),
          includes: included.length > 0,
          label: labelOf(index) + (included.length > 0 ? ` including ${included.join(', ')}` : ''),
        };
      });
    });
}

/** The scan's columns whose values a segment's parts hold as the scan would read them now. */
function columnsIn(
  { segment, index }: Member,
  { lake, context }: IndexedScan,
): { name: string; source: string; sql: string }[] {
  const held = (index.included ?? []).flatMap(({ name, type, settings }, place) => {
    const alone = { ...index, isField: true, type, settings, inputs: [{ path: [name], type }] };
    const holds = !lake.derived.has(foldName(name)) && holdingOf(alone, segment, lake, context.settings) === 'same';
    return holds ? [{ name, source: at(includedNames(index), place) }] : [];
  });
  const [key, member] = index.isField ? at(index.inputs, 0).path : [];
  if (key !== undefined && member === undefined) held.push({ name: key, source: 'v' });
  return held.flatMap(({ name, source }) => {
    const type = lake.columns.find((column) => foldName(column.name) === foldName(name))?.type.sql;
    const codec = type === undefined || type === UNSTEADY_TYPE ? undefined : codecFor(type);
    return codec ? [{ name, source, sql: `(${codec.decode(source)})` }] : [];
  });
}

/** An expression on the rows of the parts, if they hold all that it reads. */
export function onParts(expr: Expr, { index: { subject }, columns }: Holder): Expr | undefined {
  const restated = rewrite(expr, (part) => {
    const held = part.kind === 'field' && part.path.length === 1 && columns.get(foldName(at(part.path, 0)));
    if (held) return raw(held);
    return isSubject(part, subject) ? raw(`(${subject.codec.decode('v')})`) : undefined;
  });
  return hasField(restated) ? undefined : restated;
}

/** At least the keys of the rows that pass the clauses, and the positions of the clauses that are about the key alone. */
export async function keysUnder(
  clauses: readonly Clause[],
  { index }: Holder,
  context: LookupContext,
): Promise<{ keys: KeySet; positions: number[] }> {
  const [served] = clausesOn(index, clauses);
  if (!served) return { keys: ANY_KEY, positions: [] };
  return { keys: (await conditionOf(served.restated, index.subject, context)).keys, positions: served.positions };
}
