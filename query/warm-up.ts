import { Bitmaps } from '../base/bitmap.ts';
import { isRemote } from '../lake/paths/identity.ts';
import { isListable, parsePatterns } from '../lake/paths/pattern.ts';
import { formatOfPath } from '../sql/reader.ts';
import { tokenize } from '../sql/tokens.ts';
import type { Request } from './request.ts';

/**
 * The first statement must wait for DuckDB to list its functions. Meanwhile this thread reads the index and lists the
 * files of what looks like its first local lake. That only fills caches, so a wrong guess or a failure does no harm.
 */
export async function warmUp(query: string, { runtime, session, startedAt }: Request): Promise<void> {
  const { catalogs, lister, parser, engine } = runtime;
  const fill = async (): Promise<void> => {
    const glob = tokenize(query).find(({ kind, value }) => kind === 'string' && formatOfPath(value))?.value;
    const patterns = glob && isListable(glob) && !isRemote(glob) ? parsePatterns([glob]) : [];
    if (await engine.sandbox.isActive()) return;
    if ((await catalogs.find(patterns)).length === 0) return;
    await Promise.all([lister.list(patterns, false, startedAt), Bitmaps.during(async () => undefined)]);
  };
  await Promise.allSettled([session.snapshot().then(() => session.functions()), parser.parse(query), fill()]);
}
