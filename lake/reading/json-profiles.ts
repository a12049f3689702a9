import pLimit from 'p-limit';
import { at, messageOf } from '../../base/errors.ts';
import { type FileFacts, type FileSchema, hasProfile, isSameEngine, type ReadingFacts } from './facts.ts';
import { profileAppended } from './json-appended.ts';
import { PROFILE_SETTINGS, type Profile, profileFile } from './json-profile.ts';
import type { Examination, ReadingContext } from './reading.ts';
import { ExaminationError, unlessUnexamined } from './scans.ts';

/** A profile is a few short statements, so a second one fills the gaps of the first. */
const AT_ONCE = 2;

const parsed = new WeakMap<FileSchema, Profile>();

/** The profile that a schema holds, if it has one that this DuckDB made. The first release stored none. */
export function profileIn(schema: FileSchema, stored: ReadingFacts, { settings }: ReadingContext): Profile | undefined {
  if (!hasProfile(schema) || !isSameEngine(stored, settings)) return undefined;
  const profile = parsed.get(schema) ?? JSON.parse(schema.variant);
  parsed.set(schema, profile);
  return profile;
}

/** The profiles of a listing's files: those that were stored, and those that have been asked for since. */
export class Profiles {
  readonly #context: ReadingContext;
  readonly #known: FileFacts;
  readonly #learned = new Map<number, Profile>();
  /** By their text, so that files which are alike share one object. */
  readonly #distinct = new Map<string, Profile>();
  readonly #stored = new Map<FileSchema, Profile | undefined>();

  constructor(context: ReadingContext, known: FileFacts) {
    this.#context = context;
    this.#known = known;
  }

  /** How many files have been profiled here. */
  get learned(): number {
    return this.#learned.size;
  }

  of(position: number): Profile | undefined {
    const file = this.#known(position);
    if (file && !this.#stored.has(file.schema))
      this.#stored.set(file.schema, profileIn(file.schema, file.stored, this.#context));
    return (file && this.#stored.get(file.schema)) ?? this.#learned.get(position);
  }

  async learn(position: number): Promise<Profile> {
    const { reader, learn, listing } = this.#context;
    const shorter = this.#context.shorter(position);
    const before = shorter && profileIn(shorter.schema, shorter.stored, this.#context);
    const examine: Examination<Profile> = async (connection, paths) => {
      // Whatever keeps the short way from working, such as a full disk, the file itself has the last word.
      const appended =
        before &&
        (await profileAppended(connection, reader, at(listing.files, position), shorter, before).catch(
          () => undefined,
        ));
      return appended ?? profileFile(connection, reader, at(paths, 0));
    };
    const profile = (settings?: typeof PROFILE_SETTINGS): Promise<Profile> =>
      learn('profile', [position], examine, settings);
    // A locked configuration refuses the time zone. Dates are then taken to need detecting.
    const found = (await profile(PROFILE_SETTINGS).catch(unlessUnexamined)) ?? distrustDates(await profile());
    const text = JSON.stringify(found);
    if (!this.#distinct.has(text)) this.#distinct.set(text, found);
    this.#learned.set(position, this.#distinct.get(text) ?? found);
    return this.#distinct.get(text) ?? found;
  }

  /** Tries every file, and then throws one `ExaminationError` for all that failed. */
  async learnAll(positions: readonly number[]): Promise<void> {
    const failures: ExaminationError[] = [];
    await pLimit(AT_ONCE).map(positions, (position) =>
      this.learn(position).catch((error: unknown) => {
        unlessUnexamined(error);
        failures.push(error as ExaminationError);
      }),
    );
    const [first] = failures;
    if (!first) return;
    throw new ExaminationError(
      messageOf(first),
      failures.flatMap((failure) => failure.positions),
      first.cause,
    );
  }
}

/** A kind that no type has, so that the zoned times of this file never pass for checked ones. */
function distrustDates(profile: Profile): Profile {
  const places = profile.places.map((place) =>
    place[1].includes('ZONE') ? ([place[0], `unchecked ${place[1]}`] as const) : place,
  );
  return { ...profile, places };
}
