import { z } from 'zod';
import { DUCKDB_VERSION } from '../../duckdb/version.ts';
import { checksum } from '../../lake/stores/sealed.ts';
import type { Field } from '../../sql/ast.ts';
import type { Clause } from '../../sql/cnf.ts';
import { fieldsOf } from '../../sql/expr.ts';
import { fingerprint } from '../../sql/print.ts';
import { codecFor, type Key } from '../keys/codec.ts';
import { conditionOf, onSubject } from '../keys/conditions.ts';
import { includes, isBounded, type KeySet } from '../keys/key-set.ts';
import type { LookupContext } from '../lookup/context.ts';
import { isDerived } from '../lookup/file-names.ts';
import type { IndexedLake } from '../lookup/indexed-lake.ts';

/** What was learned of one conjunction. */
export interface Lesson {
  /** DuckDB's version, the columns' types and the settings under which it holds. */
  readonly scope: string;
  readonly clauses: readonly LearnedClause[];
  /** By segment id, a bit for each file that holds no match. A segment pins its files' identities and reading. */
  readonly empty: Map<string, Uint8Array>;
  /** Milliseconds for each use. */
  savings: number;
}

export interface LearnedClause {
  readonly digest: string;
  /** For a clause on one field: exactly the keys that pass it. */
  readonly range?: { readonly field: string; readonly keys: KeySet } | undefined;
}

export function clauseDigest(clause: Clause): string {
  return checksum(clause.map(fingerprint).sort().join('\0'));
}

export function scopeOf({ physical, reader }: IndexedLake, { settings, lease }: LookupContext): string {
  const { threads: _, ...meaningful } = settings;
  // One segment of JSON files serves readers that sample differently.
  const options = reader.format === 'json' ? [reader.decoding, reader.layout.union_by_name] : [];
  return checksum(JSON.stringify([DUCKDB_VERSION, physical, meaningful, lease.settings, ...options]));
}

/** A path's columns are not the file's, so nothing is learned about them. */
export function isLearnable(clause: Clause, lake: IndexedLake): boolean {
  return !clause.flatMap(fieldsOf).some((field) => isDerived(field, lake));
}

export function soleField(clause: Clause): Field | undefined {
  const fields = clause.flatMap(fieldsOf);
  return new Set(fields.map(fingerprint)).size === 1 ? fields[0] : undefined;
}

/** At least the keys that pass some clauses on one field. */
export async function keysOfField(
  clauses: readonly Clause[],
  field: Field,
  context: LookupContext,
): Promise<KeySet | undefined> {
  const codec = codecFor(field.type.sql);
  // DuckDB trusts float statistics that leave NaN out, so what it found for one filter says nothing of another.
  if (!codec || codec.family === 'float') return undefined;
  const subject = { target: fingerprint(field), isField: true, element: false, codec };
  const { keys } = await conditionOf(
    clauses.map((clause) => clause.flatMap((atom) => onSubject(atom, subject) ?? [])),
    subject,
    context,
  );
  return keys;
}

const MAX_INTERVALS = 256;

export async function describeClause(clause: Clause, context: LookupContext): Promise<LearnedClause> {
  const field = soleField(clause);
  const keys = field && (await keysOfField([clause], field, context));
  const isUseful = field && keys?.exact && isBounded(keys) && keys.intervals.length <= MAX_INTERVALS;
  return { digest: clauseDigest(clause), range: isUseful ? { field: fingerprint(field), keys } : undefined };
}

/** Whether every row that passes a query passes the lesson's conjunction too. */
export function covers(
  { clauses }: Lesson,
  digests: ReadonlySet<string>,
  keys: ReadonlyMap<string, KeySet | undefined>,
): boolean {
  return clauses.every(({ digest, range }) => {
    const asked = range && keys.get(range.field);
    return digests.has(digest) || (range !== undefined && asked !== undefined && includes(range.keys, asked));
  });
}

/**
 * A lesson as it may be stored. A key that was looked up names a person as often as not, and a purge in another process
 * could not find it here. The clause's digest still matches the same query.
 */
export function withoutSingleKeys(lesson: Lesson): Lesson {
  const namesKey = ({ range }: LearnedClause): boolean =>
    range?.keys.intervals.some(({ low, high }) => low === high || typeof (low ?? high) === 'string') === true;
  return {
    ...lesson,
    clauses: lesson.clauses.map((clause) => (namesKey(clause) ? { digest: clause.digest } : clause)),
  };
}

export function bytesOf({ clauses, empty }: Lesson): number {
  const intervals = clauses.reduce((total, { range }) => total + (range?.keys.intervals.length ?? 0), 0);
  return (
    200 + 100 * (clauses.length + intervals) + [...empty.values()].reduce((total, bits) => total + bits.length + 100, 0)
  );
}

const key = z.codec(z.string().regex(/^(n-?\d+|s.*)$/s), z.custom<Key>(), {
  decode: (text) => (text.startsWith('n') ? BigInt(text.slice(1)) : text.slice(1)),
  encode: (value) => `${typeof value === 'bigint' ? 'n' : 's'}${value}`,
});
const keySet = z.object({
  intervals: z.array(z.object({ low: key.optional(), high: key.optional() })).readonly(),
  nulls: z.boolean(),
  exact: z.boolean(),
});
const bitsBySegment = z.codec(z.record(z.string(), z.base64()), z.custom<Map<string, Uint8Array>>(), {
  decode: (stored) => new Map(Object.entries(stored).map(([id, bits]) => [id, Buffer.from(bits, 'base64')])),
  encode: (bits) => Object.fromEntries([...bits].map(([id, bytes]) => [id, Buffer.from(bytes).toString('base64')])),
});

/** The stored form of the cache. */
export const lessonsSchema = z.array(
  z.object({
    scope: z.string(),
    clauses: z
      .array(z.object({ digest: z.string(), range: z.object({ field: z.string(), keys: keySet }).optional() }))
      .min(1)
      .readonly(),
    empty: bitsBySegment,
    savings: z.number(),
  }),
);
