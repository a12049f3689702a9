import type { DuckDBConnection } from '@duckdb/node-api';
import { firstWhere } from '../../base/collections.ts';
import { Lru } from '../../base/lru.ts';
import type { Memory } from '../../base/memory.ts';
import { quotePath } from '../../base/quote.ts';
import type { Codec, Key } from '../keys/codec.ts';
import type { KeySet } from '../keys/key-set.ts';
import type { Blob } from '../storage/format.ts';
import { readColumns } from './entries.ts';

interface HotPart {
  readonly keys: BigInt64Array;
  readonly rows: Uint32Array;
}

const REMEMBERED_PARTS = 4_096;

/** Decoded parts with integer keys, for ranges that are read again and again. Parts are known by their checksums. */
export class HotParts {
  readonly #parts: Lru<string, HotPart>;
  readonly #seen = new Lru<string, true>(REMEMBERED_PARTS);

  constructor(memory: Memory) {
    this.#parts = memory.cache();
  }

  /** Asking counts as a use, so that a part which a lookup has found here stays until the lookup has read it. */
  has(part: Blob): boolean {
    return this.#parts.get(part.checksum) !== undefined;
  }

  /** Notes a wide read of the part, and tells whether there was one before. */
  isWarm(part: Blob): boolean {
    const seen = this.#seen.has(part.checksum);
    this.#seen.set(part.checksum, true);
    return seen;
  }

  async load(connection: DuckDBConnection, part: Blob, path: string): Promise<void> {
    const scan = `SELECT v, CAST(r AS UINTEGER) FROM read_parquet(${quotePath(path)}, hive_partitioning = false) WHERE v IS NOT NULL`;
    const read = (sql: string): Promise<[BigInt64Array, Uint32Array]> =>
      readColumns(connection, sql, [], (count) => [new BigInt64Array(count), new Uint32Array(count)]);
    let [keys, rows] = await read(scan);
    if (!isSorted(keys)) [keys, rows] = await read(`${scan} ORDER BY v ASC`);
    this.#parts.set(part.checksum, { keys, rows }, keys.byteLength + rows.byteLength);
  }

  /** The rows with these keys, NULL aside, or nothing if the part is not in memory. */
  rowsOf(part: Blob, { intervals }: KeySet, codec: Codec): Uint32Array[] | undefined {
    const hot = this.#parts.get(part.checksum);
    if (!hot) return undefined;
    const { keys, rows } = hot;
    const position = (key: Key, after: bigint): number => {
      const stored = BigInt(codec.storedOf(key)) + after;
      return firstWhere(keys.length, (index) => (keys[index] as bigint) >= stored);
    };
    return intervals.map(({ low, high }) =>
      rows.subarray(low === undefined ? 0 : position(low, 0n), high === undefined ? rows.length : position(high, 1n)),
    );
  }
}

function isSorted(keys: BigInt64Array): boolean {
  for (let index = 1; index < keys.length; index++)
    if ((keys[index - 1] as bigint) > (keys[index] as bigint)) return false;
  return true;
}
