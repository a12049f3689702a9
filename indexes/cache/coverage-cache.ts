import { groupBy, sum } from '../../base/collections.ts';
import type { Bound } from '../../base/engine.ts';
import { at } from '../../base/errors.ts';
import { Lru } from '../../base/lru.ts';
import { pathList } from '../../base/quote.ts';
import { checksum, seal, unseal } from '../../lake/sealed.ts';
import type { Stores } from '../../lake/stores.ts';
import type { CoveragePlan } from '../../planner/plan.ts';
import type { Expr } from '../../sql/ast.ts';
import type { Clause } from '../../sql/cnf.ts';
import { columnsOf } from '../../sql/data-type.ts';
import { fieldsOf } from '../../sql/expr.ts';
import { fingerprint, toSql } from '../../sql/print.ts';
import { readerSql } from '../../sql/reader.ts';
import type { KeySet } from '../keys/key-set.ts';
import { typeAt } from '../lookup/assignment.ts';
import type { LookupContext } from '../lookup/context.ts';
import { fileListFor } from '../lookup/file-list.ts';
import type { Lake } from '../lookup/lake.ts';
import { knownFiles } from '../lookup/partitions.ts';
import { FORMAT_VERSION } from '../storage/format.ts';
import { Learner, type Study } from './learner.ts';
import {
  bytesOf,
  clauseDigest,
  covers,
  describeClause,
  isLearnable,
  keysOfField,
  type Lesson,
  lessonsSchema,
  scopeOf,
  soleField,
} from './lesson.ts';
import { SavingsCache } from './savings.ts';

export interface CacheOptions {
  readonly maxBytes: number;
  /** A file that keeps the cache between processes. */
  readonly persist?: string | undefined;
}

/** A conjunction is studied on its second use, whose decayed count is just under 2. */
const MIN_USES = 1.5;
/** A scan that is expected to take less than this is not worth any background work. */
const WORTHWHILE_MS = 15;
const STEP_MS = 15;
/** A conjunction is kept only if it spares at least this share of the files that the indexes leave. */
const NASTY_SHARE = 0.5;
const FILES_BEFORE_VERDICT = 48;

/**
 * E3's adaptive cache: for conjunctions that recur, the files that really hold no match. It learns from scans of its
 * own, never from the user's, so a LIMIT, a sample or an abandoned stream cannot teach it anything false.
 */
export class CoverageCache {
  readonly learner = new Learner();
  readonly #lessons: SavingsCache<Lesson>;
  /** Conjunctions that were studied on these segments already, whatever came of it. */
  readonly #studied = new Lru<string, true>(10_000);
  readonly #stores: Stores;
  readonly #persist: string | undefined;
  #loaded: Promise<void> | undefined;

  constructor({ maxBytes, persist }: CacheOptions, stores: Stores) {
    this.#lessons = new SavingsCache(maxBytes);
    this.#stores = stores;
    this.#persist = persist;
  }

  /** A plan from every lesson whose conjunction contains this one. */
  async offer(clauses: readonly Clause[], lake: Lake, context: LookupContext): Promise<CoveragePlan | undefined> {
    this.#loaded ??= this.#load();
    await this.#loaded;
    const all = this.#lessons.entries();
    const scope = all.length > 0 ? scopeOf(lake, context) : '';
    const known = all.filter(
      ([, lesson]) => lesson.scope === scope && lake.groups.some(({ segment }) => lesson.empty.has(segment?.id ?? '')),
    );
    if (known.length === 0) return undefined;
    const own = clauses.filter((clause) => isLearnable(clause, lake));
    const ranged = new Set(known.flatMap(([, lesson]) => lesson.clauses.flatMap(({ range }) => range?.field ?? [])));
    const keys = new Map<string, KeySet | undefined>();
    for (const some of groupBy(own, (clause) => fingerprint(soleField(clause) ?? at(clause, 0))).values()) {
      const field = soleField(at(some, 0));
      if (field && ranged.has(fingerprint(field)))
        keys.set(fingerprint(field), await keysOfField(some, field, context));
    }
    const digests = new Set(own.map(clauseDigest));
    const found = known.filter(([, lesson]) => covers(lesson, digests, keys));
    if (found.length === 0) return undefined;
    for (const [key] of found) this.#lessons.touch(key);
    const files = lake.groups.map(({ segment, positions }) => {
      if (!segment || !lake.datesAgree(segment)) return undefined;
      const empties = found.flatMap(([, { empty }]) => empty.get(segment.id) ?? []);
      const mayMatch = (file: number): boolean =>
        at(positions, file).length > 0 && empties.every((bits) => !((bits[file >> 3] ?? 0) & (1 << (file & 7))));
      return empties.length > 0 ? [...positions.keys()].filter(mayMatch) : undefined;
    });
    return {
      ...knownFiles(files),
      label: 'cache',
      clauses: [...clauses.keys()].filter((position) => own.includes(at(clauses, position))),
    };
  }

  /** Notes that these clauses left these files, which take `cost` milliseconds to scan. */
  observe(
    clauses: readonly Clause[],
    lake: Lake,
    kept: () => readonly number[],
    cost: number,
    context: LookupContext,
  ): void {
    const own = clauses.filter((clause) => isLearnable(clause, lake));
    if (own.length === 0 || lake.columns.some(({ name }) => /^file_index$/i.test(name))) return;
    const scope = scopeOf(lake, context);
    const key = keyOf(scope, own.map(clauseDigest));
    const attempt = checksum(key + lake.groups.map(({ segment, files }) => `${segment?.id} ${segment && files}`));
    if (this.#lessons.touch(key) < MIN_USES || this.#studied.has(attempt) || this.learner.has(key)) return;
    const study = this.#study(own, { key, scope, isWhole: own.length === clauses.length }, lake, kept(), context);
    const once: Study = () => {
      this.#studied.set(attempt, true);
      return study();
    };
    this.learner.add(key, once, cost >= WORTHWHILE_MS);
  }

  #study(
    clauses: readonly Clause[],
    { key, scope, isWhole }: { key: string; scope: string; isWhole: boolean },
    lake: Lake,
    kept: readonly number[],
    context: LookupContext,
  ): Study {
    const fields = clauses.flat().flatMap(fieldsOf);
    // Where DuckDB casts a file's column, what matches can depend on how the filter is written.
    const isTypedAlike = lake.groups.map(
      ({ segment }) =>
        segment?.schemas.every(({ columns }) =>
          fields.every(({ path, type }) => (typeAt(columnsOf(columns), path) as { sql?: string }).sql === type.sql),
        ) && lake.datesAgree(segment),
    );
    const waiting = kept.filter((position) => isTypedAlike[at(lake.groupOf, position)]);
    const costOf = (position: number): number =>
      at(lake.groups, at(lake.groupOf, position)).openCost + at(lake.groups, at(lake.groupOf, position)).readCost;
    const matching = new Set<number>();
    let done = 0;
    return async () => {
      const step = waiting.slice(done, done + Math.ceil(STEP_MS / costOf(waiting[done] ?? 0)));
      for (const position of step.length > 0 ? await filesWithMatch(clauses, step, lake, context) : [])
        matching.add(position);
      done += step.length;
      const isNasty = matching.size <= (1 - NASTY_SHARE) * done;
      if (done < waiting.length) return isNasty || done < FILES_BEFORE_VERDICT;
      if (!isNasty || done === 0) return false;

      // What the indexes ruled out is empty too, unless a clause on the path did that.
      const empty = (isWhole ? [...lake.listing.files.keys()] : waiting).filter(
        (position) => isTypedAlike[at(lake.groupOf, position)] && !matching.has(position),
      );
      const lesson: Lesson = {
        scope,
        clauses: await Promise.all(
          clauses.map((clause) => describeClause(clause, { ...context, lease: { settings: context.lease.settings } })),
        ),
        empty: bitsOf(empty, lake, this.#lessons.get(key)),
        savings: Math.max(
          this.#lessons.get(key)?.savings ?? 0,
          sum(waiting, (position) => (matching.has(position) ? 0 : costOf(position))),
        ),
      };
      this.#lessons.set(key, lesson, bytesOf(lesson), lesson.savings);
      await this.#save();
      return false;
    };
  }

  /** A missing or damaged file only means starting anew. */
  async #load(): Promise<void> {
    const bytes =
      this.#persist &&
      (await this.#stores
        .of(this.#persist)
        .read(this.#persist)
        .catch(() => undefined));
    const result = bytes ? unseal('cache', FORMAT_VERSION, lessonsSchema, bytes) : undefined;
    for (const lesson of result?.state === 'ok' ? result.document : []) {
      const key = keyOf(
        lesson.scope,
        lesson.clauses.map(({ digest }) => digest),
      );
      this.#lessons.touch(key);
      this.#lessons.set(key, lesson, bytesOf(lesson), lesson.savings);
    }
  }

  async #save(): Promise<void> {
    if (!this.#persist) return;
    const stored = lessonsSchema.encode(this.#lessons.entries().map(([, lesson]) => lesson));
    await this.#stores.of(this.#persist).write(this.#persist, seal('cache', FORMAT_VERSION, stored));
  }
}

function keyOf(scope: string, digests: readonly string[]): string {
  return checksum(scope + [...new Set(digests)].sort());
}

/** The lesson's earlier bits are kept for the segments that the lake still has. */
function bitsOf(
  empty: readonly number[],
  { groups, groupOf, fileOf }: Lake,
  earlier: Lesson | undefined,
): Lesson['empty'] {
  const bits = groups.map(({ segment, positions }) =>
    Uint8Array.from(earlier?.empty.get(segment?.id ?? '') ?? new Uint8Array((positions.length + 7) >> 3)),
  );
  for (const position of empty) {
    const [bytes, file] = [at(bits, at(groupOf, position)), at(fileOf, position)];
    bytes[file >> 3] = (bytes[file >> 3] ?? 0) | (1 << (file & 7));
  }
  return new Map(groups.flatMap(({ segment }, group) => (segment ? [[segment.id, at(bits, group)] as const] : [])));
}

async function filesWithMatch(
  clauses: readonly Clause[],
  wanted: readonly number[],
  lake: Lake,
  { engine, lease }: LookupContext,
): Promise<number[]> {
  const { positions, options } = fileListFor(lake, wanted);
  const scan = readerSql(lake.reader, pathList(positions.map((position) => at(lake.listing.paths, position))), {
    ...lake.reader.layout,
    ...options,
  });
  const parameters: Bound[] = [];
  const test = toSql(
    { kind: 'op', op: 'and', args: clauses.map((clause): Expr => ({ kind: 'op', op: 'or', args: clause })) },
    parameters,
  );
  const rows = await engine.rows(`SELECT DISTINCT file_index FROM ${scan} WHERE ${test}`, parameters, {
    settings: lease.settings,
  });
  return rows.map(([index]) => at(positions, Number(index))).filter((position) => wanted.includes(position));
}
