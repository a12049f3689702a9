import { setMaxListeners } from 'node:events';
import { LakeskipError } from '../base/errors.ts';
import type { Engine } from '../duckdb/engine.ts';
import type { Services } from '../indexes/build/job.ts';
import { upkeepError } from '../indexes/each-source.ts';
import { onSideEngine } from '../lake/side-engine.ts';
import { findOutsideBrackets, isSymbol, tokenize } from '../sql/tokens.ts';
import { type Runtime, servicesOn } from './runtime.ts';

/**
 * Runs one call of `db.indexes`. It has no connection of the user's, so the user may close the database while it runs.
 * That aborts it. Every failure is a `LakeskipError`, apart from the reason of the caller's own signal.
 */
export async function runUpkeep<T>(
  source: string,
  given: AbortSignal | undefined,
  runtime: Runtime,
  work: (services: Services, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const paths = pathsOfUpkeep(source, runtime);
  const { engine: user, upkeep } = runtime;
  const closing = new AbortController();
  const signal = given ? AbortSignal.any([given, closing.signal]) : closing.signal;
  setMaxListeners(0, signal);
  const onEngine = async (engine: Engine): Promise<T> => {
    try {
      return await work(servicesFor(engine, runtime), signal);
    } finally {
      // The next statement must not trust a listing that is older than the one that this call took.
      if (engine.pool !== user.pool) runtime.lister.forget();
    }
  };
  upkeep.add(closing);
  try {
    // This lets a `closeSync` that follows in the same turn come before any connection is opened.
    await undefined;
    return await user.pool.during(() => onSideEngine(user, { paths, mayOutlive: true }, onEngine));
  } catch (cause) {
    signal.throwIfAborted();
    throw upkeepError(source, cause);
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
