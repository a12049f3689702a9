// How entries are laid out in parts, whichever engine writes them.

import type { Codec } from '../keys/codec.ts';
import { HASH_CODEC } from '../keys/hashing.ts';
import { keyCodecOf } from '../lookup/root.ts';
import type { Packing } from './job.ts';
import type { Limits } from './limits.ts';

/** Hashes are only ever looked up one by one, and entries with included columns are long, so both get smaller parts. */
const SMALL_PART_SHARE = 1 / 4;
/** Each part costs a statement to write, and those that are about to be merged are seldom looked into. */
const INTERIM_PART_SHARE = 4;

export function partEntriesOf({ index, isInterim }: Packing, { partEntries }: Limits): number {
  if (isInterim) return INTERIM_PART_SHARE * partEntries;
  return keyCodecOf(index) === HASH_CODEC || index.included ? SMALL_PART_SHARE * partEntries : partEntries;
}

export interface Encoding {
  readonly rowGroupEntries: number;
  readonly compression: 'uncompressed' | 'zstd';
}

/** Hashes hardly compress, and `idsOfHashes` reads them only as they are. */
export function encodingOf(codec: Codec): Encoding {
  return codec === HASH_CODEC
    ? { rowGroupEntries: 8_192, compression: 'uncompressed' }
    : { rowGroupEntries: 16_384, compression: 'zstd' };
}

/**
 * The options of DuckDB's COPY. After `SET preserve_insertion_order = false`, `COPY (FROM sorted) TO …` shuffles the
 * rows unless it is told to keep their order.
 */
export function parquetOptions(codec: Codec): string {
  const { rowGroupEntries, compression } = encodingOf(codec);
  const level = compression === 'zstd' ? ', COMPRESSION_LEVEL 1' : '';
  return `FORMAT parquet, PRESERVE_ORDER true, PARQUET_VERSION v2, DICTIONARY_SIZE_LIMIT 0, WRITE_BLOOM_FILTER false,
    COMPRESSION ${compression}${level}, ROW_GROUP_SIZE ${rowGroupEntries}`;
}
