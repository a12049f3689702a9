import type { Settings } from '../duckdb/engine.ts';
import type { Snapshot, UserSession } from '../query/user-session.ts';
import type { Functions } from '../sql/catalog.ts';
import type { LakeViews } from './lake-views.ts';

interface Versioned<T> {
  readonly version: number;
  readonly value: T;
}

export interface Knowledge {
  snapshot?: Versioned<Snapshot> | undefined;
  functions?: Versioned<Functions> | undefined;
  views?: (Versioned<LakeViews> & { readonly attachments: number }) | undefined;
  /** The settings, or at least those of the parser. */
  parsing?: Versioned<Settings> | undefined;
}

/** Counts the statements on any wrapped connection that may have changed something, and what is known since. */
export class SharedState {
  catalogVersion = 0;
  functionsVersion = 0;
  viewsVersion = 0;
  settingsVersion = 0;
  attachments = 0;
  readonly known: Knowledge = {};
  /** The common functions that no macro was found to replace, each after the search path that it was looked up in. */
  readonly builtIn = new Set<string>();
  /** For each connection with a pending result that may change something, the way to note that it may have by now. */
  readonly running = new Map<UserSession, () => void>();

  /** DuckDB works on a pending result in the background, so its change may show at any time until it has ended. */
  noteRunning(): void {
    for (const note of this.running.values()) note();
  }
}
