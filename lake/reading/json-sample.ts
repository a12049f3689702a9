import { isDeepStrictEqual } from 'node:util';
import { ascending } from '../../base/collections.ts';
import { Refusal } from '../../base/reasons.ts';
import { QUIRKS } from '../../duckdb/quirks.ts';
import { PLAIN_PARSING } from '../../duckdb/settings.ts';
import type { Column } from '../../sql/ast.ts';
import type { ColumnText } from '../../sql/data-type.ts';
import { numberOption, type Reader } from '../../sql/reader.ts';
import { dialectOfJson } from './dialect.ts';
import {
  digestOf,
  type FileFacts,
  type FileSchema,
  hasSample,
  type ReadingFacts,
  readingDigest,
  storedTyping,
  TEMPORAL,
  type Typing,
  typingDigest,
} from './facts.ts';
import { areNamedByKeys, areRecords, declaring, hasKeys, isNamedByKey, treeOf } from './json-keys.ts';
import type { Profile } from './json-profile.ts';
import { Profiles, profileIn } from './json-profiles.ts';
import { hasDates, readsAsDeclared, type StandIns, standInsFor } from './json-union.ts';
import { jsonPinning } from './pinning.ts';
import {
  type FileList,
  type ListNeeds,
  onlyWanted,
  type Pinning,
  type ReaderOptions,
  type ReadField,
  type Reading,
  type ReadingContext,
} from './reading.ts';
import { unlessUnexamined } from './scans.ts';

/** DuckDB's default for `maximum_sample_files`. */
const SAMPLED_FILES = 32;
/** A query profiles this many new files, or this share of all. Beyond that, it would be slower than plain DuckDB. */
const PROFILED_BY_QUERY = { files: 32, share: 0.05 };
/** Stand-ins may have objects that look sparse among themselves, although they are not in the whole sample. */
const AS_STRUCTS: ReaderOptions = { field_appearance_threshold: '0' };
const FIRST_FILE_ONLY: ReaderOptions = { maximum_sample_files: '1' };

/** For JSON, `union_by_name` means that DuckDB samples every file. */
export function samplesAllFiles(reader: Reader): boolean {
  return reader.layout.union_by_name === 'true' || numberOption(reader, 'maximum_sample_files') === -1;
}

/**
 * DuckDB detects the columns of JSON in the first 32 files, or in all. A field's values depend on nothing but its key
 * and its type, apart from dates, so what is stored about a field outlives the sample. A shorter list is told the columns.
 */
export async function byJsonSample(context: ReadingContext): Promise<Reading> {
  const { reader, mayReadAll } = context;
  const sample = new Sample(context);
  // Upkeep replaces what has no profiles, once they are needed. Until then it still serves queries.
  const isAdequate = (stored: ReadingFacts): boolean =>
    isProfiled(stored, context) ||
    sample.wasUsedBy(stored) ||
    !(samplesAllFiles(reader) || stored.schemas.some(({ columns }) => columns.some(([, type]) => TEMPORAL.test(type))));
  const known = await context.accept((stored) => !mayReadAll || isAdequate(stored));
  const profiles = new Profiles(context, known);
  const reading = new JsonReading(context, sample, await typingOf(context, sample, profiles), known, profiles);
  if (!mayReadAll && context.stored.length > 0) await reading.profileNewFiles();
  return reading;
}

/** The files from which DuckDB detects the columns. */
class Sample {
  readonly positions: readonly number[];
  readonly #context: ReadingContext;
  #digest: string | undefined;

  constructor(context: ReadingContext) {
    const { listing, reader } = context;
    const size = samplesAllFiles(reader) ? undefined : (numberOption(reader, 'maximum_sample_files') ?? SAMPLED_FILES);
    if (size !== undefined && !(size >= 1)) throw new Refusal('unsupported-source', 'maximum_sample_files is no count');
    this.positions = [...listing.files.slice(0, size).keys()];
    this.#context = context;
  }

  /** It takes time for each file, and is seldom needed. */
  get digest(): string {
    this.#digest ??= digestOf(this.#context.listing.files.slice(0, this.positions.length));
    return this.#digest;
  }

  wasUsedBy(stored: ReadingFacts): boolean {
    return stored.sample !== undefined && hasSample(stored, this.digest, this.#context.settings);
  }

  standIns(profiles: Profiles): StandIns | undefined {
    const all = this.positions.map((position) => profiles.of(position));
    const isKnown = all.every((profile) => profile !== undefined);
    return isKnown && !('geojson' in this.#context.reader.decoding)
      ? standInsFor(all, this.#context.reader)
      : undefined;
  }
}

function mostProfiled({ listing }: ReadingContext): number {
  return Math.max(PROFILED_BY_QUERY.files, PROFILED_BY_QUERY.share * listing.files.length);
}

/** The columns, from profiles where they tell, and else from the whole sample. */
async function typingOf(context: ReadingContext, sample: Sample, profiles: Profiles): Promise<Typing> {
  const { reader, settings, stored, mayReadAll } = context;
  const missing = sample.positions.filter((position) => !profiles.of(position));
  const ofThisSample = (): Typing | undefined => {
    const digest = typingDigest(settings, sample.digest);
    const former = stored.find((facts) => !facts.typing && sample.wasUsedBy(facts));
    const columns = storedTyping(stored, digest)?.columns ?? former?.schemas[0]?.columns;
    return columns && { digest, columns };
  };
  const known = missing.length > 0 && stored.some((facts) => facts.sample) ? ofThisSample() : undefined;
  if (known) return known;

  // Where nothing is known yet, one look at 32 files is quicker than a profile of each. A look at all files may not even
  // be possible: DuckDB 2.0 reserves 32 MiB for each one in `DESCRIBE FROM read_json('*.json', union_by_name = true)`.
  const isWorthProfiling = missing.length < sample.positions.length || (mayReadAll && missing.length > SAMPLED_FILES);
  if (isWorthProfiling && (mayReadAll || missing.length <= mostProfiled(context))) {
    await profiles.learnAll(missing);
    const standIns = sample.standIns(profiles);
    const digest = typingDigest(settings, standIns?.summary ?? '');
    const columns =
      standIns &&
      (storedTyping(stored, digest)?.columns ?? (await context.describeAs(digest, standIns.positions, AS_STRUCTS)));
    if (columns) return { digest, columns };
  }
  const unchanged = ofThisSample();
  if (unchanged) return unchanged;
  if (samplesAllFiles(reader) && !mayReadAll) {
    if (stored.length === 0) throw new Refusal('no-index');
    throw new Refusal('stale-index', 'DuckDB samples all these JSON files, and the new ones may change their columns');
  }
  return { digest: typingDigest(settings, sample.digest), columns: await context.describe(sample.positions) };
}

class JsonReading implements Reading {
  readonly columns: readonly ColumnText[];
  readonly typing: Typing;
  readonly hasOwnTypes = false;
  readonly sampleSize: number;
  readonly schemaFiles = [];
  readonly sketch: ReaderOptions;
  readonly isSeparable: boolean;
  readonly pinning: Pinning | undefined;
  readonly #context: ReadingContext;
  readonly #sample: Sample;
  readonly #known: FileFacts;
  readonly #profiles: Profiles;
  /** Under `geojson`, the columns are not the keys. */
  readonly #isGeographic: boolean;
  /** Absent if the columns cannot be declared. */
  readonly #declared: ReaderOptions | undefined;
  readonly #dated: readonly Column[];
  readonly #verdicts = new Map<Profile | undefined, boolean>();
  #detecting: { readonly learned: number; readonly list: FileList } | undefined;

  constructor(context: ReadingContext, sample: Sample, typing: Typing, known: FileFacts, profiles: Profiles) {
    const { reader, settings } = context;
    [this.#context, this.#sample, this.#known, this.#profiles] = [context, sample, known, profiles];
    this.typing = typing;
    this.columns = typing.columns;
    this.sampleSize = sample.positions.length;
    this.isSeparable = !samplesAllFiles(reader);
    this.#isGeographic = 'geojson' in reader.decoding;
    // A parser that folds names would fold those of the declared columns too, which would then miss their keys.
    const keepsNames = settings.preserve_identifier_case === PLAIN_PARSING.preserve_identifier_case;
    this.#declared =
      areNamedByKeys(this.columns) && !this.#isGeographic && keepsNames ? declaring(this.columns) : undefined;
    this.sketch = this.#declared ?? FIRST_FILE_ONLY;
    this.#dated = treeOf(this.columns).filter(({ type }) => hasDates(type));
    this.pinning =
      this.#declared &&
      jsonPinning(context, this.#declared, (position) => (this.#bearsDeclaring(position) ? '' : sample.digest));
  }

  get obstacle(): string | undefined {
    if (areRecords(this.columns) || !samplesAllFiles(this.#context.reader)) return undefined;
    return 'DuckDB reads this JSON as one column, which takes a sample of all files. Declare the columns, or use read_json_objects.';
  }

  /** A new file is always read, so it must be known to bear declared columns. One that cannot be read is left to DuckDB. */
  async profileNewFiles(): Promise<void> {
    if (!this.#declared || this.#dated.length === 0) return;
    const fresh = [...this.#context.listing.files.keys()].filter((position) => !this.#known(position));
    const missing = fresh.filter((position) => !this.#profiles.of(position));
    if (missing.length <= mostProfiled(this.#context)) await this.#profiles.learnAll(missing).catch(unlessUnexamined);
  }

  agrees(stored: ReadingFacts, { path, type }: ReadField): boolean {
    const { schemas } = stored;
    if (this.#sample.wasUsedBy(stored)) return true;
    const isKey = ({ columns }: Pick<FileSchema, 'columns'>): boolean => isNamedByKey(columns, path[0] ?? '');
    const hasSameKeys =
      (hasKeys(this.columns, path) && isKey(this) && schemas.every(isKey) && !this.#isGeographic) ||
      schemas.every(({ columns }) => isDeepStrictEqual(columns, this.columns));
    if (!hasSameKeys || !TEMPORAL.test(type)) return hasSameKeys;
    if (stored.sample && !QUIRKS.sharesJsonDateFormats && isProfiled(stored, this.#context)) return true;
    const column = this.#dated.find(({ name }) => name === path[0]);
    const { reader } = this.#context;
    return schemas.every(
      (schema) => !column || readsAsDeclared(profileIn(schema, stored, this.#context), column, reader),
    );
  }

  restrict(wanted: readonly number[], needs: ListNeeds): FileList {
    const { witnesses, optionsServeAll } = needs;
    // Where nothing is wanted, the first file is read all the same.
    const read = [...witnesses, ...(wanted.length > 0 ? wanted : [0])];
    const concerned = optionsServeAll ? [...this.#context.listing.files.keys()] : read;
    if (this.#declared && concerned.every((position) => this.#bearsDeclaring(position)))
      return onlyWanted(wanted, needs, this.#declared);
    if (!optionsServeAll && [0, ...concerned].every((position) => this.#needsOnlyFirst(position))) {
      const why = 'DuckDB detects the columns in the first file';
      return { positions: ascending([0, ...concerned]), options: FIRST_FILE_ONLY, why };
    }
    const { positions, options } = this.#detectingList(optionsServeAll);
    const why = this.#declared
      ? 'some dates are read differently unless DuckDB detects their format in these; give dateformat and timestampformat, or refresh'
      : 'the columns cannot be declared by name, so DuckDB has to detect them in these';
    return { positions: ascending([...positions, ...witnesses, ...wanted]), options, why };
  }

  leadOf(wanted: readonly number[]): FileList {
    const isDeclared = this.#declared && wanted.every((position) => this.#bearsDeclaring(position));
    return isDeclared ? { positions: [], options: this.#declared } : this.#detectingList(false);
  }

  async inspect(position: number): Promise<FileSchema> {
    const profile = this.#profiles.of(position) ?? (await this.#profiles.learn(position));
    return { columns: this.columns, variant: JSON.stringify(profile) };
  }

  async sampleFor(wanted: readonly number[]): Promise<ReadingFacts['sample']> {
    if (this.leadOf(wanted).positions.length === 0) return undefined;
    return { digest: this.#sample.digest, ...dialectOfJson(this.columns) };
  }

  #bearsDeclaring(position: number): boolean {
    if (this.#dated.length === 0) return true;
    const profile = this.#profiles.of(position);
    const { reader } = this.#context;
    const verdict =
      this.#verdicts.get(profile) ?? this.#dated.every((column) => readsAsDeclared(profile, column, reader));
    this.#verdicts.set(profile, verdict);
    // The first release indexed the files under `union_by_name` only if they all read alike with their columns declared.
    const stored = profile ? undefined : this.#known(position)?.stored;
    return (
      verdict || (stored?.reading === readingDigest('json', reader.decoding, true) && this.#sample.wasUsedBy(stored))
    );
  }

  /** The first release stored no profiles, but tried each file with the lake's first one as the only sample. */
  #needsOnlyFirst(position: number): boolean {
    const file = this.#known(position);
    return file?.readsAlike === true && this.#sample.wasUsedBy(file.stored) && !samplesAllFiles(this.#context.reader);
  }

  /** The files in which DuckDB detects the columns that it detects in the whole list. */
  #detectingList(optionsServeAll: boolean): FileList {
    const whole = { positions: this.#sample.positions, options: {} };
    // Only a list in which every file is sampled can do with stand-ins, since any other file might bring a new key.
    if (optionsServeAll || !samplesAllFiles(this.#context.reader)) return whole;
    const { learned } = this.#profiles;
    if (this.#detecting?.learned !== learned) {
      const standIns = this.#sample.standIns(this.#profiles);
      this.#detecting = { learned, list: standIns ? { positions: standIns.positions, options: AS_STRUCTS } : whole };
    }
    return this.#detecting.list;
  }
}

/** Whether this very DuckDB has profiled all the files. */
function isProfiled(stored: ReadingFacts, context: ReadingContext): boolean {
  return stored.schemas.every((schema) => profileIn(schema, stored, context));
}
