import { setMaxListeners } from 'node:events';
import { LakeskipError } from '../base/errors.ts';
import type { Engine } from '../duckdb/engine.ts';
import type { Services } from '../indexes/build/job.ts';
import { onSideEngine } from '../lake/side-engine.ts';
import { findOutsideBrackets, isSymbol, tokenize } from '../sql/tokens.ts';
import { beginUpkeep, type UpkeepEvent } from './channels.ts';
import { type Runtime, servicesOn } from './runtime.ts';

export type Verbs = typeof import('./verbs.ts');

export function loadVerbs(): Promise<Verbs> {
  return import('./verbs.ts');
}

/**
 * Runs one call of `db.indexes`. It has no connection of the user's, so the user may close the database while it runs.
 * That aborts it. Every failure is a `LakeskipError`, apart from the reason of the caller's own signal.
 */
export async function runUpkeep<T extends NonNullable<UpkeepEvent['result']>>(
  action: UpkeepEvent['action'],
  source: string,
  given: AbortSignal | undefined,
  runtime: Runtime,
  work: (verbs: Verbs, services: Services, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const paths = pathsOfUpkeep(source, runtime);
  const { engine: user, upkeep } = runtime;
  const closing = new AbortController();
  const signal = given ? AbortSignal.any([given, closing.signal]) : closing.signal;
  setMaxListeners(0, signal);
  const onEngine = async (verbs: Verbs, engine: Engine): Promise<T> => {
    try {
      return await work(verbs, servicesFor(engine, runtime), signal);
    } finally {
      // The next statement must not trust a listing that is older than the one that this call took.
      if (engine.pool !== user.pool) runtime.lister.forget();
    }
  };
  const publish = beginUpkeep(action, source);
  upkeep.add(closing);
  try {
    // The wait also lets a `closeSync` that follows in the same turn come before any connection is opened.
    const verbs = await loadVerbs();
    const result = await user.pool
      .during(() => onSideEngine(user, { paths, mayOutlive: true }, (engine) => onEngine(verbs, engine)))
      .catch((cause: unknown) => {
        signal.throwIfAborted();
        throw verbs.upkeepError(source, cause);
      });
    publish({ result });
    return result;
  } catch (error) {
    publish({ error });
    throw error;
  } finally {
    upkeep.delete(closing);
  }
}

/** The globs and folders that upkeep of a source reads. Throws if the source is no text that could name a lake. */
export function pathsOfUpkeep(source: string, { options }: Runtime): string[] {
  if (typeof source !== 'string' || source.trim() === '' || source.includes('\0'))
    throw new LakeskipError('bad-input', 'a source must be a glob, a folder or a reader call, with no NUL character');
  return [...pathsIn(source), ...(options.indexDir === undefined ? [] : [options.indexDir])];
}

/** An engine on the user's own instance keeps the caches that statements use, so that they see its work at once. */
function servicesFor(engine: Engine, runtime: Runtime): Services {
  return engine.pool === runtime.engine.pool ? { ...runtime, engine } : servicesOn(engine, runtime.options);
}

/** The source's globs, as far as they can be told before it is parsed: the strings of a reader's first argument. */
function pathsIn(source: string): string[] {
  const tokens = tokenize(source);
  const isCall = tokens[0]?.kind === 'word' && isSymbol(tokens[1], '(');
  const end = isCall ? findOutsideBrackets(tokens, 2, (token) => isSymbol(token, ',')) : 1;
  const strings = tokens.slice(0, end).filter(({ kind }) => kind === 'string');
  return strings.length > 0 ? strings.map(({ value }) => value) : [source];
}
