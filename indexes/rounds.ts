import { isDeepStrictEqual } from 'node:util';
import { readSettings } from '../duckdb/settings.ts';
import { commandOn } from './advice.ts';
import type { Services } from './build/job.ts';
import { locate, type SourceRecord } from './definitions.ts';
import { type Outcome, onEachSource } from './each-source.ts';
import { GRACE_MS } from './health.ts';
import type { IndexStatus } from './status.ts';
import { countUnpurged } from './unpurged.ts';
import { vacuumCatalog } from './vacuum.ts';

export type Refresh = (source: string, services: Services, signal: AbortSignal) => Promise<IndexStatus>;

/** A round that left nothing to do, with all that could make the next one end differently. */
interface CleanRound {
  readonly status: IndexStatus;
  /** From before the round, so that a file which arrived during it counts as a change. */
  readonly inputs: unknown;
  /** The index's own files, from after the round. */
  readonly stored: unknown;
}

/** The rounds of a watcher. Each refreshes and vacuums the sources that have changed since the one before. */
export class Rounds {
  readonly #text: string;
  readonly #refresh: Refresh;
  #clean = new Map<string, CleanRound>();

  constructor(text: string, refresh: Refresh) {
    this.#text = text;
    this.#refresh = refresh;
  }

  /** A folder is searched anew each time, so that indexes can come and go. */
  next(services: Services, signal: AbortSignal): Promise<Outcome> {
    const before = this.#clean;
    this.#clean = new Map();
    return onEachSource(this.#text, services, signal, async (source) => {
      const located = await locate(source, services);
      const { folder } = located.home;
      const listStored = (): Promise<unknown> => services.stores.of(folder).list(folder);
      const inputs = await inputsOf(located, services);
      const last = before.get(source);
      if (last && isDeepStrictEqual(last.inputs, inputs) && isDeepStrictEqual(last.stored, await listStored())) {
        this.#clean.set(source, { ...last, inputs });
        return last.status;
      }
      const status = await this.#refreshAndVacuum(source, located, services, signal);
      if (inputs && status.staleFiles === 0 && status.garbageBytes === 0)
        this.#clean.set(source, { status, inputs, stored: await listStored() });
      return status;
    });
  }

  async #refreshAndVacuum(
    source: string,
    { home }: SourceRecord,
    services: Services,
    signal: AbortSignal,
  ): Promise<IndexStatus> {
    const vacuum = async (): Promise<number> =>
      (await vacuumCatalog(await services.catalogs.read(home, true), GRACE_MS, services)).removedBytes;
    const status = await this.#refresh(source, services, signal).catch(async (error: unknown) => {
      // A refresh that fails on one file has indexed the others, so garbage would pile up for as long as it fails.
      // If the vacuum fails too, the first failure is the one to report.
      if (!signal.aborted) await vacuum().catch(() => undefined);
      throw error;
    });
    if (status.garbageBytes === 0) return status;
    const { unpurgedEntries: before, ...rest } = status;
    const garbageBytes = Math.max(0, status.garbageBytes - (await vacuum()));
    const unpurgedEntries = before && (await countAgain(source, services));
    return {
      ...rest,
      garbageBytes,
      ...(unpurgedEntries ? { unpurgedEntries } : {}),
      advice: status.advice.filter((command) => command !== commandOn('vacuum', source)),
    };
  }
}

async function countAgain(source: string, services: Services): Promise<number> {
  const located = await locate(source, services);
  return countUnpurged(located, await services.lister.relister(located.source.patterns)(), services);
}

/** Nothing if the files cannot be listed. The refresh then fails in the same way, and words the error. */
async function inputsOf({ source }: SourceRecord, { lister, engine }: Services): Promise<unknown> {
  const listing = await lister
    .relister(source.patterns)()
    .catch(() => undefined);
  return listing && { files: listing.files, settings: await engine.borrow(readSettings) };
}
