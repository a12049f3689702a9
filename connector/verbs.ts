// What the calls of `db.indexes` do. This file and all that builds indexes are loaded by the first such call.
import type { Removed } from '../base/status.ts';
import { presentStatus } from '../display/index.ts';
import { withLeftOut } from '../indexes/advice.ts';
import type { Services } from '../indexes/build/job.ts';
import { createIndexes } from '../indexes/create.ts';
import { onEachSource, vacuumEach } from '../indexes/each-source.ts';
import { GRACE_MS, indexStatus } from '../indexes/health.ts';
import { refreshIndexes, type Work } from '../indexes/refresh.ts';
import { Rounds } from '../indexes/rounds.ts';
import type { IndexStatus } from '../indexes/status.ts';
import { refuseSparkInSandbox } from '../lake/paths/reach.ts';
import type { SparkOptions } from '../spark/options.ts';
import type { Runtime } from './runtime.ts';

export { dropIndexes as drop } from '../indexes/drop.ts';
export { upkeepError } from '../indexes/each-source.ts';

interface OnEngine {
  readonly engine?: SparkOptions | undefined;
}

/** Runs a build on the engine that its options name. */
async function build<Asked extends Work & OnEngine>(
  run: (source: string, work: Asked, services: Services) => Promise<IndexStatus>,
  source: string,
  asked: Asked,
  services: Services,
): Promise<IndexStatus> {
  if (!asked.engine) return run(source, asked, services);
  await refuseSparkInSandbox(services.engine);
  const { onEngine } = await import('../spark/build/writer.ts');
  return onEngine(asked, (work) => run(source, work, services));
}

export async function create(
  source: string,
  asked: Parameters<typeof createIndexes>[1] & OnEngine,
  services: Services,
): Promise<IndexStatus> {
  return presentStatus(withLeftOut(await build(createIndexes, source, asked, services)));
}

async function refreshOne(
  source: string,
  asked: Work & OnEngine,
  services: Services,
  { cache }: Runtime,
): Promise<IndexStatus> {
  // The lessons hold the constants of queries, which may be the very values that are to go.
  if (asked.purge) await cache?.erase(services.stores);
  return build(refreshIndexes, source, asked, services);
}

export async function refresh(
  text: string,
  asked: Work & OnEngine & { readonly signal: AbortSignal },
  services: Services,
  runtime: Runtime,
): Promise<IndexStatus> {
  const { status, error } = await onEachSource(text, services, asked.signal, (source) =>
    refreshOne(source, asked, services, runtime),
  );
  if (error || !status) throw error;
  return presentStatus(status);
}

export function rounds(text: string, asked: Work & OnEngine, runtime: Runtime): Rounds {
  return new Rounds(text, (source, services, signal) => refreshOne(source, { ...asked, signal }, services, runtime));
}

export async function status(text: string, services: Services, signal: AbortSignal): Promise<IndexStatus> {
  const outcome = await onEachSource(text, services, signal, (source) => indexStatus(source, services));
  if (!outcome.status) throw outcome.error;
  return presentStatus(outcome.status);
}

export function vacuum(source: string, graceMs: number | undefined, services: Services): Promise<Removed> {
  return vacuumEach(source, graceMs ?? GRACE_MS, services);
}
