import type { DuckDBConnection } from '@duckdb/node-api';
import { firstWhere } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { quotePath } from '../../base/quote.ts';
import { rowsOf } from '../../duckdb/engine.ts';
import type { Codec, Key } from '../keys/codec.ts';
import type { Interval } from '../keys/key-set.ts';
import { readColumns } from './entries.ts';

/** A part's entries in memory, in the order of their keys and without the NULLs. */
export interface DecodedPart {
  readonly rows: Uint32Array;
  readonly bytes: number;
  /** The key of the entry at a position in `rows`. Types that are stored alike may share a part, but not a codec. */
  keyAt(position: number, codec: Codec): Key;
}

/** Each distinct text becomes a string, which takes far longer than a row does. */
const MAX_TEXTS = 4_096;
const MAX_CHARACTERS = 2 ** 20;

/** Nothing if the part has too many different texts to be worth it. */
export function decodePart(connection: DuckDBConnection, path: string, codec: Codec): Promise<DecodedPart | undefined> {
  const from = `FROM read_parquet(${quotePath(path)}, hive_partitioning = false) WHERE v IS NOT NULL`;
  return codec.stored === 'BIGINT' ? decodeIntegers(connection, from) : decodeTexts(connection, from);
}

/** The positions from which, and up to which, the keys lie in an interval. */
export function spanOf({ rows, keyAt }: DecodedPart, { low, high }: Interval, codec: Codec): [number, number] {
  return [
    low === undefined ? 0 : firstWhere(rows.length, (position) => keyAt(position, codec) >= low),
    high === undefined ? rows.length : firstWhere(rows.length, (position) => keyAt(position, codec) > high),
  ];
}

async function decodeIntegers(connection: DuckDBConnection, from: string): Promise<DecodedPart> {
  const read = (order: string): Promise<[BigInt64Array, Uint32Array]> =>
    readColumns(connection, `SELECT v, CAST(r AS UINTEGER) ${from}${order}`, [], (count) => [
      new BigInt64Array(count),
      new Uint32Array(count),
    ]);
  // Under `preserve_insertion_order = false`, the entries need not come as they are stored.
  let [keys, rows] = await read('');
  if (!isSorted(keys)) [keys, rows] = await read(' ORDER BY v ASC');
  return {
    rows,
    bytes: keys.byteLength + rows.byteLength,
    keyAt: (position, codec) => codec.keyOf(String(keys[position])),
  };
}

function isSorted(keys: BigInt64Array): boolean {
  for (let index = 1; index < keys.length; index++)
    if ((keys[index - 1] as bigint) > (keys[index] as bigint)) return false;
  return true;
}

/** Each text is kept once, with the position at which its entries end. */
async function decodeTexts(connection: DuckDBConnection, from: string): Promise<DecodedPart | undefined> {
  const found = await rowsOf(
    connection,
    `SELECT decode(bytes), first, last, entries FROM (SELECT encode(v) AS bytes, min(file_row_number) AS first, max(file_row_number) AS last, count(*) AS entries ${from} GROUP BY 1 LIMIT ${MAX_TEXTS + 1}) ORDER BY bytes ASC`,
  );
  if (found.length > MAX_TEXTS) return undefined;
  const texts: string[] = [];
  const ends: number[] = [];
  let characters = 0;
  for (const [text, first, last, entries] of found) {
    const start = ends.at(-1) ?? 0;
    characters += String(text).length;
    // Positions stand for keys only if the part holds its texts in the order of their bytes, with the NULLs last.
    const isInPlace = Number(first) === start && Number(last) + 1 === start + Number(entries);
    if (!isInPlace || characters > MAX_CHARACTERS) return undefined;
    texts.push(String(text));
    ends.push(start + Number(entries));
  }
  const [positions, ids] = await readColumns(
    connection,
    `SELECT CAST(file_row_number AS UINTEGER), CAST(r AS UINTEGER) ${from}`,
    [],
    (count) => [new Uint32Array(count), new Uint32Array(count)],
  );
  const rows = new Uint32Array(ids.length);
  for (let index = 0; index < ids.length; index++) rows[positions[index] as number] = ids[index] as number;
  return { rows, bytes: rows.byteLength + 2 * characters + 32 * texts.length, keyAt: textFinder(texts, ends) };
}

/** This is a function of its own so that the closure keeps nothing else alive. */
function textFinder(texts: readonly string[], ends: readonly number[]): DecodedPart['keyAt'] {
  return (position, codec) => {
    const text = firstWhere(ends.length, (index) => at(ends, index) > position);
    return codec.keyOf(at(texts, text));
  };
}
