import { groupBy } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { foldName } from '../../base/quote.ts';
import { type ReasonCode, Refusal } from '../../base/reasons.ts';
import { hasBinaryStrings } from '../../duckdb/settings.ts';
import type { Clause } from '../../sql/cnf.ts';
import { areCompatible } from '../../sql/predicate.ts';
import { type Codec, codecFor } from '../keys/codec.ts';
import { onSubject, type Subject } from '../keys/conditions.ts';
import type { IndexKind } from '../kinds/index.ts';
import { KINDS } from '../kinds/index.ts';
import type { Kind, Tuning } from '../kinds/kind.ts';
import type { Segment } from '../storage/catalog.ts';
import type { StoredIndex } from '../storage/format.ts';
import { typeAt } from './assignment.ts';
import type { LookupContext } from './context.ts';
import { type Holding, holdingOf } from './holding.ts';
import type { IndexedLake } from './indexed-lake.ts';
import { requireSoundFences } from './old-fences.ts';
import { type Root, readRoot } from './root.ts';

export interface Member {
  /** The position of the segment's group in the lake. */
  readonly group: number;
  readonly segment: Segment;
  readonly index: StoredIndex;
}

/** One column's index of one kind, across the segments that have it. */
export interface OpenIndex {
  readonly column: string;
  readonly kindName: IndexKind;
  readonly kind: Kind;
  readonly tuning: Tuning;
  readonly subject: Subject;
  readonly keyCodec: Codec;
  readonly members: readonly Member[];
}

export interface OpenIndexes {
  readonly usable: readonly OpenIndex[];
  /** Those whose values the scan converts to another type. They can only find a superset, by `driftedProbe`. */
  readonly drifted: readonly OpenIndex[];
  /** The other stored ones. Only reasons need them, so they are found on demand. */
  unused(): UnusedIndex[];
}

export interface UnusedIndex {
  readonly index: StoredIndex;
  readonly code: ReasonCode;
}

export function openIndexes(lake: IndexedLake, { settings }: Pick<LookupContext, 'settings'>): OpenIndexes {
  const all = lake.groups.flatMap(
    ({ segment }, group) => segment?.indexes.map((index) => ({ group, segment, index })) ?? [],
  );
  const holding = ({ segment, index }: Member): Holding =>
    index.inputs.some(({ path }) => lake.derived.has(foldName(path[0] ?? '')))
      ? undefined
      : holdingOf(index, segment, lake, settings);
  const byHolding = groupBy(all, (member) => typeof holding(member));
  const open = (members: readonly Member[] = []): OpenIndex[] => {
    const families = groupBy(members, ({ index }) =>
      JSON.stringify([index.target, index.kind, index.tuning, familyOf(index)]),
    );
    return [...families.values()].flatMap((family) => openFamily(family, lake, hasBinaryStrings(settings)) ?? []);
  };
  return {
    usable: open(byHolding.get('string')),
    drifted: open(byHolding.get('object')),
    unused: () => (byHolding.get('undefined') ?? []).map(({ index }) => ({ index, code: 'stale-index' })),
  };
}

/** Integers of any width share their keys. */
function familyOf({ isField, type }: StoredIndex): string {
  return isField && areCompatible(type, 'BIGINT') ? 'BIGINT' : type;
}

function openFamily(
  members: readonly Member[],
  { columns }: IndexedLake,
  binaryStrings: boolean,
): OpenIndex | undefined {
  const { column, kind: kindName, tuning, target, isField, element, type, inputs } = at(members, 0).index;
  // A filter is about the type that the scan has.
  const now = isField ? typeAt(columns, inputs[0]?.path ?? []) : undefined;
  const codec = codecFor(typeof now === 'object' ? (now.element ?? now).sql : type);
  const kind = KINDS[kindName];
  const keyCodec = codec && kind.keyCodec(areCompatible(codec.type, type) ? codec : (codecFor(type) ?? codec), tuning);
  return (
    codec &&
    keyCodec && {
      column,
      kindName,
      kind,
      tuning,
      subject: { target, isField, element, codec, binaryStrings },
      keyCodec,
      members,
    }
  );
}

export function labelOf({ kindName, column }: Pick<OpenIndex, 'kindName' | 'column'>): string {
  return `${kindName}(${column})`;
}

/** The clause in terms of an index's value, if it reads nothing else. */
export function restate(clause: Clause, { subject }: OpenIndex): Clause | undefined {
  const atoms = clause.map((atom) => onSubject(atom, subject));
  return atoms.every((atom) => atom !== undefined) ? atoms : undefined;
}

/** The clauses that read only an index's value, in the groups that make one lookup each. */
export function clausesOn(index: OpenIndex, clauses: readonly Clause[]): { positions: number[]; restated: Clause[] }[] {
  const served = clauses.flatMap((clause, position) => {
    const restated = restate(clause, index);
    return restated ? [{ position, restated }] : [];
  });
  // Clauses on a list may each be met by another element, so they cannot be put together.
  return [...groupBy(served, ({ position }) => (index.subject.element ? position : 0)).values()].map((some) => ({
    positions: some.map(({ position }) => position),
    restated: some.map(({ restated }) => restated),
  }));
}

/** Runs work on one segment's files. If one is damaged, that is reported and the segment says nothing. */
export async function unlessDamaged<T>(context: LookupContext, work: () => Promise<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    context.warn(error.reason);
    return undefined;
  }
}

export type Rooted = Member & { readonly root: Root };

/** The members whose roots can be read. */
export async function rootsOf({ members, keyCodec }: OpenIndex, context: LookupContext): Promise<Rooted[]> {
  const rooted = await Promise.all(
    members.map(async (member) => {
      const root = await unlessDamaged(context, async () => {
        await requireSoundFences(member, context);
        return readRoot(member, keyCodec, context);
      });
      return root ? [{ ...member, root }] : [];
    }),
  );
  return rooted.flat();
}
