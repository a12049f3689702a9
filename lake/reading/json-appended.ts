import fs from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import type { DuckDBConnection } from '@duckdb/node-api';
import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import type { Reader } from '../../sql/reader.ts';
import type { LakeFile } from '../listing/listing.ts';
import { prefixChecksum } from '../listing/prefix.ts';
import { copyRanges } from '../stores/byte-ranges.ts';
import { scratchParent, scratchPath } from '../stores/scratch.ts';
import { type ShorterFile, TEMPORAL } from './facts.ts';
import { type Profile, profileFile, sampleSizeOf } from './json-profile.ts';

/** DuckDB samples whole vectors of lines, so it may look this far past its sample. */
const VECTOR = 2_048;

/**
 * Profiling a file with dates takes several readings of all of it. If it has only been appended to, its old lines have
 * passed already, so a copy of the lines that DuckDB samples and of the new ones tells as much. Nothing if that does not apply.
 */
export async function profileAppended(
  connection: DuckDBConnection,
  reader: Reader,
  file: LakeFile,
  { schema, splits: { bytes, rows, checksum } }: ShorterFile,
  before: Profile,
): Promise<Profile | undefined> {
  if (!schema.columns.some(([, type]) => TEMPORAL.test(type))) return undefined;
  let [sampled, lines] = [0, 0];
  while (sampled < rows.length && lines < sampleSizeOf(reader) + VECTOR) lines += at(rows, sampled++);
  const endOf = (splits: number): number => sum(bytes.slice(0, splits), (size) => size);
  if (sampled >= rows.length - 1 || (await prefixChecksum(file, endOf(rows.length))) !== checksum) return undefined;

  const copy = scratchPath(await scratchParent(connection));
  try {
    const [sample, rest] = [[0, endOf(sampled)] as const, [endOf(rows.length - 1), file.size] as const];
    await copyRanges(file.key, [sample, rest], copy);
    const now = await profileFile(connection, reader, copy);
    const odd = [...new Set([...before.odd, ...now.odd])];
    return isDeepStrictEqual(now.places, before.places) ? { ...now, odd } : undefined;
  } finally {
    await fs.promises.rm(copy, { force: true });
  }
}
