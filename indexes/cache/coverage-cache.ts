import { isDeepStrictEqual } from 'node:util';
import { groupBy } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { Lru } from '../../base/lru.ts';
import type { Engine } from '../../duckdb/engine.ts';
import { readSettings } from '../../duckdb/settings.ts';
import { isRemote } from '../../lake/paths/identity.ts';
import { absolutePath } from '../../lake/paths/pattern.ts';
import { blueprintOf } from '../../lake/side-engine.ts';
import { restrictTo } from '../../lake/stores/audience.ts';
import { isDenied } from '../../lake/stores/local-store.ts';
import { checksum, seal, unseal } from '../../lake/stores/sealed.ts';
import { Stores } from '../../lake/stores/stores.ts';
import type { CoveragePlan } from '../../planner/plan.ts';
import type { Clause } from '../../sql/cnf.ts';
import { fingerprint } from '../../sql/print.ts';
import type { KeySet } from '../keys/key-set.ts';
import type { LookupContext } from '../lookup/context.ts';
import type { IndexedLake } from '../lookup/indexed-lake.ts';
import { knownFiles } from '../lookup/partitions.ts';
import type { Demand, IndexedScan, Pruner } from '../lookup/pruner.ts';
import { Learner, type Task } from './learner.ts';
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
  withoutSingleKeys,
} from './lesson.ts';
import { SavingsCache } from './savings.ts';
import { Study } from './study.ts';

/** The version of the file in which lessons persist. */
const CACHE_VERSION = 1;

export interface CacheOptions {
  readonly maxBytes: number;
  /** A file that keeps the cache between processes. */
  readonly persist?: string | undefined;
}

/** A conjunction is studied on its second use, whose decayed count is just under 2. */
const MIN_USES = 1.5;
/** A scan that is expected to take less than this is not worth any background work. */
const WORTHWHILE_MS = 15;

/**
 * E3's adaptive cache: for conjunctions that recur, the files that really hold no match. It learns from scans of its
 * own, never from the user's, so a LIMIT, a sample or an abandoned stream cannot teach it anything false.
 */
export class CoverageCache implements Pruner {
  readonly learner: Learner;
  readonly #lessons: SavingsCache<Lesson>;
  /** Conjunctions that were studied on these segments already, whatever came of it. */
  readonly #studied = new Lru<string, true>(10_000);
  readonly #stores: Stores;
  readonly #persist: string | undefined;
  /** A later release wrote the file, so it is not overwritten. */
  #isTooNew = false;
  /** Set if the file is closed to this user. It is then someone else's cache, and must not be replaced. */
  #isForeign = false;
  #loaded: Promise<void> | undefined;
  #isUnsaved = false;

  constructor({ maxBytes, persist }: CacheOptions, engine: Engine) {
    this.learner = new Learner(engine);
    this.#lessons = new SavingsCache(maxBytes);
    this.#stores = new Stores(engine);
    this.#persist = persist && absolutePath(persist);
  }

  get size(): SavingsCache<Lesson>['size'] {
    return this.#lessons.size;
  }

  /** A plan from every lesson whose conjunction contains this one. */
  async offer({ clauses }: Demand, { lake, context }: IndexedScan): Promise<CoveragePlan[]> {
    this.#loaded ??= this.#load();
    await this.#loaded;
    await this.#save(this.#stores);
    const all = this.#lessons.entries();
    const scope = all.length > 0 ? scopeOf(lake, context) : '';
    const known = all.filter(
      ([, lesson]) => lesson.scope === scope && lake.groups.some(({ segment }) => lesson.empty.has(segment?.id ?? '')),
    );
    if (known.length === 0) return [];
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
    if (found.length === 0) return [];
    for (const [key] of found) this.#lessons.touch(key);
    const files = lake.groups.map(({ segment, positions }) => {
      if (!segment || !lake.readsAlike(segment)) return undefined;
      const empties = found.flatMap(([, { empty }]) => empty.get(segment.id) ?? []);
      const mayMatch = (file: number): boolean =>
        at(positions, file).length > 0 && empties.every((bits) => !((bits[file >> 3] ?? 0) & (1 << (file & 7))));
      return empties.length > 0 ? [...positions.keys()].filter(mayMatch) : undefined;
    });
    const served = [...clauses.keys()].filter((position) => own.includes(at(clauses, position)));
    return [{ ...knownFiles(files), label: 'cache', clauses: served }];
  }

  /** Notes that these clauses left these files, which take `cost` milliseconds to scan. */
  async observe(
    clauses: readonly Clause[],
    lake: IndexedLake,
    kept: () => readonly number[],
    cost: number,
    context: LookupContext,
  ): Promise<void> {
    const own = clauses.filter((clause) => isLearnable(clause, lake));
    if (own.length === 0 || lake.columns.some(({ name }) => /^file_index$/i.test(name))) return;
    const scope = scopeOf(lake, context);
    const key = keyOf(scope, own.map(clauseDigest));
    const attempt = checksum(key + lake.groups.map(({ segment, files }) => `${segment?.id} ${segment && files}`));
    if (this.#lessons.touch(key) < MIN_USES || this.#studied.has(attempt) || this.learner.has(key)) return;

    // Whatever needs the user's instance is asked now, while the statement is still pending.
    const { engine, lease } = context;
    if (!isDeepStrictEqual(await engine.borrow(readSettings, lease), context.settings)) return;
    const described = await Promise.all(own.map((clause) => describeClause(clause, context)));
    const paths = lake.listing.paths.filter((path, position) => position === 0 || isRemote(path));
    const blueprint = cost >= WORTHWHILE_MS && !paths.some(isRemote) ? await blueprintOf(engine) : undefined;
    const explainsAll = own.length === clauses.length;
    const study = new Study({ clauses: own, lake, settings: lease.settings, kept: kept(), explainsAll });
    const step: Task['step'] = async (side, signal) => {
      this.#studied.set(attempt, true);
      const finding = await study.step(side, signal);
      if (typeof finding === 'string') return finding === 'unfinished';
      const earlier = this.#lessons.get(key);
      const savings = Math.max(earlier?.savings ?? 0, finding.savings);
      const lesson = { scope, clauses: described, empty: bitsOf(finding.empty, lake, earlier), savings };
      this.#lessons.set(key, lesson, bytesOf(lesson), savings);
      this.#isUnsaved = true;
      // Only the user's instance reaches a remote file, so that one is written during the user's next call.
      if (!isRemote(this.#persist ?? '')) await this.#save(new Stores(side));
      return false;
    };
    this.learner.add(key, { step, paths, blueprint });
  }

  /** Learns and stores all that is waiting, as part of a call of the user's. */
  async settle(): Promise<void> {
    await this.learner.settle();
    await this.#save(this.#stores);
  }

  /** Forgets every lesson, and empties the file that kept them. */
  async erase(stores: Stores): Promise<void> {
    this.learner.stop();
    await Promise.all([this.learner.settle(), this.#loaded]);
    this.#lessons.clear();
    this.#studied.clear();
    this.#isUnsaved = false;
    this.#loaded = Promise.resolve();
    const path = this.#persist;
    if (path) await stores.of(path).write(path, seal('cache', CACHE_VERSION, []));
  }

  /** A missing or damaged file only means starting anew. */
  async #load(): Promise<void> {
    const bytes =
      this.#persist &&
      (await this.#stores
        .of(this.#persist)
        .read(this.#persist)
        .catch((error: unknown) => {
          this.#isForeign = isDenied(error);
          return undefined;
        }));
    // The lessons hold values from any lake, so the file is private. Earlier releases left it open.
    if (bytes && this.#persist) restrictTo('owner', [this.#persist]);
    const result = bytes ? unseal('cache', CACHE_VERSION, lessonsSchema, bytes) : undefined;
    this.#isTooNew = result?.state === 'too-new' || (result?.state === 'ok' && result.isExtended);
    for (const lesson of result?.state === 'ok' && !this.#isTooNew ? result.document : []) {
      const key = keyOf(
        lesson.scope,
        lesson.clauses.map(({ digest }) => digest),
      );
      this.#lessons.touch(key);
      this.#lessons.set(key, lesson, bytesOf(lesson), lesson.savings);
    }
  }

  /** A file that cannot be written costs only speed, in a later process. */
  async #save(stores: Stores): Promise<void> {
    await this.#loaded;
    if (!this.#persist || this.#isForeign || !this.#isUnsaved || this.#isTooNew) return;
    this.#isUnsaved = false;
    const stored = lessonsSchema.encode(this.#lessons.entries().map(([, lesson]) => withoutSingleKeys(lesson)));
    // A cache that cannot be stored, for whatever reason, costs only the speed of the next process.
    await stores
      .of(this.#persist)
      .write(this.#persist, seal('cache', CACHE_VERSION, stored))
      .catch(() => undefined);
  }
}

function keyOf(scope: string, digests: readonly string[]): string {
  return checksum(scope + [...new Set(digests)].sort());
}

/** The lesson's earlier bits are kept for the segments that the lake still has. */
function bitsOf(
  empty: readonly number[],
  { groups, groupOf, fileOf }: IndexedLake,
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
