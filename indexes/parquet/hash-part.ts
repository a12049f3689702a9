// DuckDB takes milliseconds to open a few parts, which is most of a lookup by key. Parts of hashes are therefore
// written in one simple way, and read here. Any other Parquet file is declined, and left to DuckDB.
import { firstAtLeast } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { Deltas } from './deltas.ts';
import { Cursor, type Struct } from './thrift.ts';

/** Field ids and constants of Parquet's metadata. */
const FILE = { schema: 2, rowGroups: 4 };
const SCHEMA = { repetition: 3, optional: 1 };
const ROW_GROUP = { columns: 1, rows: 3 };
const CHUNK = { metadata: 3, codec: 4, firstPage: 9, uncompressed: 0 };
const PAGE = { dataPage: 5, values: 1, encoding: 2, deltaBinaryPacked: 5 };
const PAGE_V2 = { dataPage: 8, values: 1, encoding: 4, levelBytes: 5 };

/** The ids of the entries with these ascending hashes, runs spelled out; nothing if the part is written another way. */
export function idsOfHashes(bytes: Uint8Array, hashes: readonly number[], bits = 32): Uint32Array | undefined {
  const groups = rowGroupsOf(bytes);
  // The first release could write a part's rows out of order, so nothing is assumed of the order of row groups either.
  if (!groups?.every((columns) => at(columns, 0).isAscending())) return undefined;
  const found: number[] = [];
  for (const columns of groups) {
    const keys = at(columns, 0);
    const wanted = hashes.filter((hash) => hash >= keys.first);
    if (wanted.length === 0) continue;
    // NULL keys come last, so a key's place among the values is also its entry's place.
    const sorted = bits > 32 ? keys.decodeWide(keys.count, wanted.at(-1)) : keys.decode(keys.count, wanted.at(-1));
    const spans = wanted
      .map((hash) => [firstAtLeast(sorted, hash), firstAtLeast(sorted, hash + 1)] as const)
      .filter(([from, to]) => from < to);
    const end = spans.at(-1)?.[1];
    if (end === undefined) continue;
    const [ids = [], lengths] = columns.slice(1).map((column) => {
      const values = column.decode(end);
      return spans.flatMap(([from, to]) => [...values.subarray(from, to)]);
    });
    for (const [entry, id] of ids.entries())
      for (let step = 0; step < (lengths?.[entry] ?? 1); step++) found.push(id + step);
  }
  return Uint32Array.from(found);
}

function rowGroupsOf(bytes: Uint8Array): Deltas[][] | undefined {
  const cursor = new Cursor(bytes, bytes.length - 8);
  cursor.offset -= cursor.view.getUint32(cursor.offset, true);
  const file = cursor.struct();
  const areOptional = (file[FILE.schema] as Struct[])
    .slice(1)
    .map((column) => column[SCHEMA.repetition] === SCHEMA.optional);
  const groups = (file[FILE.rowGroups] as Struct[]).map((group) =>
    (group[ROW_GROUP.columns] as Struct[]).map((chunk, column) =>
      onlyPage(bytes, chunk[CHUNK.metadata] as Struct, group[ROW_GROUP.rows] as number, at(areOptional, column)),
    ),
  );
  return groups.flat().includes(undefined) ? undefined : (groups as Deltas[][]);
}

function onlyPage(bytes: Uint8Array, chunk: Struct, rows: number, isOptional: boolean): Deltas | undefined {
  if (chunk[CHUNK.codec] !== CHUNK.uncompressed) return undefined;
  const cursor = new Cursor(bytes, chunk[CHUNK.firstPage] as number);
  const header = cursor.struct();
  // Spark writes pages of version 2, whose header gives the length of their definition levels.
  const second = header[PAGE_V2.dataPage] as Struct | undefined;
  if (second?.[PAGE_V2.values] === rows && second[PAGE_V2.encoding] === PAGE.deltaBinaryPacked)
    return new Deltas(bytes, cursor.offset + (second[PAGE_V2.levelBytes] as number));
  const page = header[PAGE.dataPage] as Struct | undefined;
  if (page?.[PAGE.values] !== rows || page[PAGE.encoding] !== PAGE.deltaBinaryPacked) return undefined;
  // Where a column may have NULLs, its definition levels come first, after their length.
  return new Deltas(bytes, cursor.offset + (isOptional ? 4 + cursor.view.getUint32(cursor.offset, true) : 0));
}
