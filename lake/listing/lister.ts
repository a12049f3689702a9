import type { Lru } from '../../base/lru.ts';
import { Memory } from '../../base/memory.ts';
import { Refusal } from '../../base/reasons.ts';
import type { Engine } from '../../duckdb/engine.ts';
import type { Pattern } from '../paths/pattern.ts';
import { foldersAreUnchanged, foldersTellAll, type Listing, type Survey, surveyFiles } from './listing.ts';

export type Freshness = 'strict' | 'immutable' | { readonly maxAgeMs: number };

export interface Listed {
  readonly listing: Listing;
  /**
   * Present if the listing is only probably current. It must resolve to true before any file is skipped; a query that
   * skips nothing need not pay for it.
   */
  readonly confirm?: (() => Promise<boolean>) | undefined;
}

interface Entry {
  survey?: Survey;
  /** When the finished survey began, and when the latest one did. */
  surveyBegun: number;
  begun: number;
  running?: Promise<Survey> | undefined;
  queued?: Promise<Survey> | undefined;
}

/** The memory for each listed file, with that of the lakes which are opened on the listing and go with it. */
const FILE_BYTES = 500;
/** What a listing of no files weighs, in files. */
const ENTRY_OVERHEAD = 50;

/** Keeps listings as current as the `freshness` setting asks. */
export class Lister {
  readonly #engine: Engine;
  readonly #freshness: Freshness;
  readonly #entries: Lru<string, Entry>;

  constructor(engine: Engine, freshness: Freshness, memory = new Memory()) {
    this.#entries = memory.cache({ unitBytes: FILE_BYTES });
    this.#engine = engine;
    this.#freshness = freshness;
  }

  /** `afresh` lists anew whatever the setting. A survey that began after `since`, by `performance.now()`, will do. */
  async list(patterns: readonly Pattern[], afresh = false, since = Number.POSITIVE_INFINITY): Promise<Listed> {
    // A listing from before there was a sandbox may hold files that are now forbidden.
    const key = [this.#engine.sandbox.isOn, ...patterns.map(({ text, folder }) => `${text}\0${folder}`)].join('\0');
    const entry = this.#entries.get(key) ?? this.#entries.set(key, { surveyBegun: 0, begun: 0 }, ENTRY_OVERHEAD);
    const freshness = this.#freshness;
    const resurvey = async (): Promise<Listing> => {
      const survey = await this.#next(entry, () =>
        surveyFiles(this.#engine, patterns, entry.survey, freshness === 'immutable' && !afresh),
      );
      this.#entries.set(key, entry, survey.listing.files.length + ENTRY_OVERHEAD);
      return afresh ? survey.listing : this.#checkable(survey);
    };
    // A failure of that survey goes to the caller who began it.
    if (entry.running && entry.begun > since) await entry.running.catch(() => undefined);
    const { survey } = entry;
    if (!survey || afresh) return { listing: await resurvey() };
    if (entry.surveyBegun > since) return { listing: this.#checkable(survey) };
    if (typeof freshness === 'object') {
      return { listing: Date.now() - survey.startedAt < freshness.maxAgeMs ? survey.listing : await resurvey() };
    }
    if (!foldersAreUnchanged(survey)) return { listing: await resurvey() };
    const listing = this.#checkable(survey);
    if (freshness === 'immutable' && foldersTellAll(survey)) return { listing };
    let confirmed: Promise<boolean> | undefined;
    const confirm = (): Promise<boolean> => {
      confirmed ??= resurvey().then(
        (now) => now === listing,
        () => false,
      );
      return confirmed;
    };
    return { listing, confirm };
  }

  /** A function that lists these patterns anew, whatever the setting. */
  relister(patterns: readonly Pattern[]): () => Promise<Listing> {
    return async () => (await this.list(patterns, true)).listing;
  }

  forget(): void {
    this.#entries.clear();
  }

  /** Throws a `Refusal` if the files cannot be checked. Whoever sets `maxAgeMs` has accepted a late check. */
  #checkable({ listing, opaquePath }: Survey): Listing {
    if (opaquePath === undefined || typeof this.#freshness === 'object') return listing;
    throw new Refusal('opaque-mount', opaquePath);
  }

  /** A survey that starts after this call. Callers that arrive during one share the next. */
  #next(entry: Entry, survey: () => Promise<Survey>): Promise<Survey> {
    const start = async (): Promise<Survey> => {
      entry.queued = undefined;
      entry.begun = performance.now();
      entry.running = survey();
      try {
        entry.survey = await entry.running;
        entry.surveyBegun = entry.begun;
        return entry.survey;
      } finally {
        entry.running = undefined;
      }
    };
    if (entry.queued) return entry.queued;
    if (!entry.running) return start();
    entry.queued = entry.running.then(start, start);
    return entry.queued;
  }
}
