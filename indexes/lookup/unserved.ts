import { at } from '../../base/errors.ts';
import { foldName } from '../../base/quote.ts';
import { type Reason, reason } from '../../base/reasons.ts';
import type { Expr, Field } from '../../sql/ast.ts';
import type { Clause } from '../../sql/cnf.ts';
import { contains, fieldsOf } from '../../sql/expr.ts';
import { outermostKey } from '../../sql/paths.ts';
import { displayField, toDisplay } from '../../sql/print.ts';
import { codecFor } from '../keys/codec.ts';
import { onSubject } from '../keys/conditions.ts';
import type { StoredIndex } from '../storage/format.ts';
import { isDerived } from './file-names.ts';
import { labelOf, type OpenIndex } from './open-indexes.ts';
import { partitionKeyOf } from './partitions.ts';
import type { IndexedScan } from './pruner.ts';

// A reason must not advise an index that exists. Where one nearly fits, the reason's detail names it.

type Scan = Pick<IndexedScan, 'lake' | 'indexes'>;

const SEARCHES = /^(~~\*?|i?like_escape|contains|regexp_matches|regexp_full_match)$/;

/** The reason to report for a clause that no plan serves. */
export function whyUnserved(clause: Clause, scan: Scan): Reason {
  const atoms = clause.filter((atom) => partitionKeyOf(atom, scan.lake) === undefined);
  if (atoms.length === 0) return reason('lookup-failed');
  const fitting = (atom: Expr): OpenIndex[] =>
    [...scan.indexes.usable, ...scan.indexes.drifted].filter(({ subject }) => onSubject(atom, subject));
  const unindexed = atoms.find((atom) => fitting(atom).length === 0);
  if (unindexed) return whyUnused(unindexed, scan) ?? whyUnindexed(unindexed, scan);

  // An ordered index serves whatever it fits, so the fault lies with an atom that has none.
  const doubtful = atoms.filter((atom) => !fitting(atom).some(({ kind }) => kind.isOrdered));
  if (doubtful.length === 0) return reason('unsupported-clause');
  const indexes = doubtful.flatMap(fitting);
  // Under a collation, no amount of plain text would help.
  const isPlainSearch = (atom: Expr): boolean =>
    atom.kind === 'call' && SEARCHES.test(atom.name) && !contains(atom, ({ kind }) => kind === 'collate');
  const lacksText =
    doubtful.every(isPlainSearch) &&
    indexes.some(({ kind, subject }) => kind.serves.includes('infix') && subject.binaryStrings);
  return (
    whyUnused(at(doubtful, 0), scan, indexes) ?? reason(lacksText ? 'no-literal' : 'wrong-kind', labelsOf(indexes))
  );
}

/** A better reason for a condition that gave no clause, if it reads a list whose elements are indexed. */
export function whyDropped(expr: Expr, why: Reason, { indexes }: Scan): Reason {
  const lists = why.code === 'unsupported-clause' ? indexesOnElements(fieldsOf(expr), indexes.usable) : [];
  return lists.length > 0 ? reason('list-elements', labelsOf(lists)) : why;
}

/** Why a stored index that fits the atom is out of use, if there is one besides those that were tried. */
function whyUnused(atom: Expr, { indexes }: Scan, tried: readonly OpenIndex[] = []): Reason | undefined {
  const paths = fieldsOf(atom).map(({ path }) => path);
  const fits = (index: StoredIndex): boolean => {
    const codec = codecFor(index.type);
    if (!codec || tried.some(({ kindName, subject }) => kindName === index.kind && subject.target === index.target))
      return false;
    // The index may hold another spelling of the atom, so without any other, one on the same fields counts.
    const hasInputs = index.inputs.every(({ path }) => paths.some((other) => isWithin(path, other)));
    return (tried.length === 0 && hasInputs) || onSubject(atom, { ...index, codec }) !== undefined;
  };
  const found = indexes.unused().find(({ index }) => fits(index));
  return found && reason(found.code, labelOf({ kindName: found.index.kind, column: found.index.column }));
}

function whyUnindexed(atom: Expr, { lake, indexes: { usable } }: Scan): Reason {
  const fields = [...new Map(fieldsOf(atom).map((field) => [displayField(field), field])).values()];
  const lists = indexesOnElements(fields, usable);
  if (lists.length > 0) return reason('list-elements', labelsOf(lists));
  const isInput = (field: Field, index: OpenIndex): boolean =>
    inputsOf(index).some((path) => path.length === field.path.length && isWithin(path, field.path));
  const computed = usable.filter((index) => !index.subject.isField && fields.every((field) => isInput(field, index)));
  if (computed.length > 0) return reason('other-expression', labelsOf(computed));
  const [field, other] = fields;
  if (!field || other || isDerived(field, lake)) return reason('unsupported-clause');
  // A map cannot be indexed, but one of its keys can.
  return reason('no-index', toDisplay(outermostKey(atom) ?? field));
}

function inputsOf({ members }: OpenIndex): string[][] {
  return at(members, 0).index.inputs.map(({ path }) => path);
}

function isWithin(path: readonly string[], parent: readonly string[]): boolean {
  return parent.every((name, depth) => foldName(name) === foldName(path[depth] ?? ''));
}

function indexesOnElements(fields: readonly Field[], usable: readonly OpenIndex[]): OpenIndex[] {
  const isBelow = (path: string[]): boolean => fields.some((field) => field.type.element && isWithin(path, field.path));
  return usable.filter((index) => index.subject.element && inputsOf(index).some(isBelow));
}

function labelsOf(indexes: readonly OpenIndex[]): string {
  return [...new Set(indexes.map(labelOf))].join(', ');
}
