import type { DuckDBConnection } from '@duckdb/node-api';
import { sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { pathList, quoteName, quoteText } from '../../base/quote.ts';
import { rowsOf } from '../../duckdb/engine.ts';
import { isStatementFailure } from '../../duckdb/failures.ts';
import type { Column, DataType } from '../../sql/ast.ts';
import { type ColumnText, columnsOf } from '../../sql/data-type.ts';
import { numberOption, type Reader, readerSql } from '../../sql/reader.ts';
import { TEMPORAL } from './facts.ts';
import { areNamedByKeys, declaring } from './json-keys.ts';
import { describe, physicalScan } from './scans.ts';

/**
 * What one JSON file adds to the columns that DuckDB detects in a list. It is stored as the `variant` of a schema, and
 * docs/format.md describes it.
 */
export interface Profile {
  /** What the sampled lines have in each place, in the order in which the keys first appear. */
  readonly places: readonly Place[];
  /** Whether the sample is the whole file, so that a key which is not among the places is nowhere in it. */
  readonly isWhole: boolean;
  /** The columns whose dates or times come out differently if the columns are declared. */
  readonly odd: readonly string[];
}

/**
 * A `path` is made by `stepTo`. A `kind` is `object`, `list`, or the detected type and the JSON type with a slash between.
 * An object also has the power of two that its number of occurrences reaches, and the least mean number of its keys.
 */
export type Place = readonly [path: string, kind: string, magnitude?: number, keys?: number];

export const [OBJECT, LIST] = ['object', 'list'];

/** The profile of a file whose lines are not understood. */
export const OPAQUE: Profile = { places: [['', 'opaque']], isWhole: false, odd: [] };

/** DuckDB's defaults for `sample_size` and `map_inference_threshold`. */
const SAMPLED_LINES = 20_480;
export const MAP_KEYS = 200;
/** Each place adds a count to the statement that profiles a file. */
const MAX_PLACES = 2_000;

/** A text without an offset must not pass for one that is read alike, as it would in UTC. */
export const PROFILE_SETTINGS = { TimeZone: 'Asia/Kathmandu' };

/** The path of a member, or without a key that of a list's elements. A line's own path is empty. */
export function stepTo(parent: string, key?: string): string {
  return key === undefined ? `${parent}[]` : `${parent}.${/^\w+$/.test(key) ? key : JSON.stringify(key)}`;
}

/** Reads the file's first lines, or all of them if it has dates. Throws if DuckDB cannot read it. */
export async function profileFile(connection: DuckDBConnection, reader: Reader, path: string): Promise<Profile> {
  // Whether an object is a MAP depends on all files, so here it is one only if this file alone has too many keys.
  const asStructs = { field_appearance_threshold: '0', map_inference_threshold: String(MAP_KEYS) };
  const columns = await describe(connection, `FROM ${physicalScan(reader, [path], asStructs)}`);
  const isKeyed = areNamedByKeys(columns);
  const nodes = isKeyed ? nodesOf({ sql: '', members: columnsOf(columns) }, '', { sql: 'line', isList: false }) : [];
  if (nodes.length > MAX_PLACES) return OPAQUE;
  try {
    const { structure, lines, counts } = await countSample(connection, reader, path, nodes);
    if (lines === 0) return { places: [], isWhole: true, odd: [] };
    const places = isKeyed ? placesOf(nodes, structure, counts) : undefined;
    if (!places) return OPAQUE;
    const odd = await oddColumns(connection, reader, path, columns, asStructs);
    return { places, isWhole: lines < sampleSizeOf(reader), odd };
  } catch (error) {
    // The file can be sampled, so the lake's own scan may well read it, with types that suit all its lines.
    if (isStatementFailure(error)) return OPAQUE;
    throw error;
  }
}

export function sampleSizeOf(reader: Reader): number {
  const size = numberOption(reader, 'sample_size') ?? SAMPLED_LINES;
  return size < 0 ? Number.MAX_SAFE_INTEGER : size;
}

/** SQL for a line's value in some place, or for a list of them where the place is within a list. */
interface Values {
  readonly sql: string;
  readonly isList: boolean;
}

interface Node {
  readonly path: string;
  readonly type: DataType;
  readonly values: Values;
}

/** A type and all those within it, each before its members. */
function nodesOf(type: DataType, path: string, values: Values): Node[] {
  const { sql, isList } = values;
  const member = ({ name, type: own }: Column): Node[] => {
    const pick = (of: string): string => `struct_extract(${of}, ${quoteText(name)})`;
    const picked = isList ? `list_transform(${sql}, lambda item: ${pick('item')})` : pick(sql);
    return nodesOf(own, stepTo(path, name), { sql: picked, isList });
  };
  const inner = type.element
    ? nodesOf(type.element, stepTo(path), { sql: isList ? `flatten(${sql})` : sql, isList: true })
    : (type.members ?? []).flatMap(member);
  return [{ path, type, values }, ...inner];
}

/** The argument of `json_transform` that keeps a type's objects and lists, and leaves the other values as they are. */
function skeletonOf({ members, element }: DataType): string {
  if (element) return `[${skeletonOf(element)}]`;
  if (!members) return '"JSON"';
  return `{${members.map(({ name, type }) => `${JSON.stringify(name)}:${skeletonOf(type)}`).join()}}`;
}

/** The JSON types in the lines that DuckDB samples, and for each node how many of its values are not null. */
async function countSample(
  connection: DuckDBConnection,
  reader: Reader,
  path: string,
  nodes: readonly Node[],
): Promise<{ structure: unknown; lines: number; counts: Map<string, number> }> {
  const { format = "'auto'", compression = '', maximum_object_size = '', ignore_errors = '' } = reader.decoding;
  const options = { format, compression, maximum_object_size, ignore_errors, hive_partitioning: 'false' };
  const scan = readerSql({ format: 'json', objects: true, decoding: {}, layout: {} }, pathList([path]), options);
  const size = sampleSizeOf(reader);
  const counts = nodes.map(({ values: { sql, isList } }) => (isList ? `, sum(list_count(${sql}))` : `, count(${sql})`));
  const line = nodes[0] ? `, json_transform(json, ${quoteText(skeletonOf(nodes[0].type))}) AS line` : '';
  // The window keeps the lines in order, which a LIMIT alone does not under `preserve_insertion_order = false`.
  const [[structure, lines, ...numbers] = []] = await rowsOf(
    connection,
    `SELECT json_group_structure(json), count(*)${counts.join('')}
     FROM (SELECT json${line} FROM (FROM ${scan} QUALIFY row_number() OVER () <= ${size} LIMIT ${size}))`,
  );
  return {
    structure: JSON.parse(String(structure)),
    lines: Number(lines),
    counts: new Map(nodes.map((node, number) => [node.path, Number(numbers[number] ?? 0)])),
  };
}

/** By path, what `json_structure` found: an object, a list with one item, or the name of a type. */
function flatten(structure: unknown, path: string, into: Map<string, unknown>): Map<string, unknown> {
  into.set(path, structure);
  if (Array.isArray(structure)) return flatten(structure[0], stepTo(path), into);
  for (const [key, value] of typeof structure === 'object' ? Object.entries(structure ?? {}) : [])
    flatten(value, stepTo(path, key), into);
  return into;
}

/**
 * A detected type does not tell all that counts in a list. BIGINT may stand for numbers of either sign, which together
 * give HUGEINT, and JSON for nulls or for a mix. So the JSON type is added. This gives nothing if the two views differ.
 */
function placesOf(nodes: readonly Node[], structure: unknown, counts: Map<string, number>): Place[] | undefined {
  const found = flatten(structure, '', new Map());
  const places: Place[] = [];
  for (const { path, type } of nodes) {
    const seen = found.get(path);
    if (seen === undefined || (type.members && Object.keys(seen ?? {}).length !== type.members.length))
      return undefined;
    // An object that never has a key is detected as a MAP, and its structure is given as JSON.
    const members = type.members ?? (type.sql.startsWith('MAP(') && seen === 'JSON' ? [] : undefined);
    if (members) {
      const objects = Math.max(1, counts.get(path) ?? 0);
      const keys = sum(members, ({ name }) => counts.get(stepTo(path, name)) ?? 0) / objects;
      // The numbers are rounded down coarsely, so that files which are much alike share one profile.
      places.push([
        path,
        OBJECT,
        Math.floor(Math.log2(objects)),
        Math.floor(keys < 2 ? 4 * keys : keys) / (keys < 2 ? 4 : 1),
      ]);
    } else {
      places.push([path, type.element ? LIST : `${type.sql}/${typeof seen === 'string' ? seen : 'nested'}`]);
    }
  }
  return places;
}

/**
 * DuckDB tries several formats for the dates that it has detected, but casts those of a declared column. So
 * `{"day": "24-02-13"}` is in 2024 for `read_json('a.json')`, and in the year 24 under `columns = {day: 'DATE'}`.
 */
async function oddColumns(
  connection: DuckDBConnection,
  reader: Reader,
  path: string,
  columns: readonly ColumnText[],
  detecting: Record<string, string>,
): Promise<string[]> {
  const names = columns.filter(([, type]) => TEMPORAL.test(type)).map(([name]) => name);
  if (names.length === 0) return [];
  // Values are hashed as text, because an empty list or a struct of NULLs has the hash of NULL.
  const sums = names.map((name) => `sum(hash(CAST(${quoteName(name)} AS VARCHAR)))`).join(', ');
  const sumsUnder = async (options: Record<string, string>): Promise<readonly unknown[]> =>
    at(await rowsOf(connection, `SELECT ${sums} FROM ${physicalScan(reader, [path], options)}`), 0);
  const detected = await sumsUnder(detecting);
  const declared = await sumsUnder(declaring(columns)).catch((error: unknown) => {
    if (isStatementFailure(error)) return [];
    throw error;
  });
  return names.filter((_, number) => detected[number] !== declared[number]);
}
