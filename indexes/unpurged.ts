import type { Listing } from '../lake/listing/listing.ts';
import { stampOf } from '../lake/paths/identity.ts';
import type { Services } from './build/job.ts';
import type { SourceRecord } from './definitions.ts';
import { positionsOf } from './lookup/assignment.ts';
import { identityOf, isAsIndexed } from './lookup/placement.ts';
import { sameSource } from './storage/format.ts';
import { countOutdatedNotes } from './unreadable.ts';

/**
 * How many entries of files that have gone or changed are still on disk, in live segments or in superseded ones. Each
 * row counts once for each index, also where an index by file has fewer entries. A file that could not be read counts
 * once, for the message that was noted about it.
 */
export async function countUnpurged(
  { catalog, home, identity, segments }: SourceRecord,
  listing: Listing | undefined,
  { catalogs, stores }: Pick<Services, 'catalogs' | 'stores'>,
): Promise<number> {
  const former = (await catalogs.readSuperseded(catalog)).filter(({ definition }) =>
    sameSource(definition, { source: identity }),
  );
  const entries = new Map<string, number>();
  for (const segment of [...former, ...segments]) {
    const { files, indexes } = segment;
    for (const [file, path] of files.path.entries()) {
      const indexed = identityOf(files, file);
      const now = listing?.files[positionsOf(listing, segment, file)[0] ?? -1];
      if (now && isAsIndexed(now, indexed)) continue;
      // A segment and the one that it replaces hold the same values, which are counted once.
      entries.set(`${stampOf({ ...indexed, size: 0 })} ${path}`, (files.rows[file] ?? 0) * indexes.length);
    }
  }
  const notes = await countOutdatedNotes(listing?.files ?? [], { home, identity }, stores);
  return [...entries.values()].reduce((total, count) => total + count, notes);
}
