import { at } from '../../base/errors.ts';
import { foldName, pathList, quoteText } from '../../base/quote.ts';
import { Refusal } from '../../base/reasons.ts';
import type { Engine, Lease, Settings } from '../../duckdb/engine.ts';
import { type Listing, unsettledFor } from '../../lake/listing/listing.ts';
import { type Dialect, dialectOf } from '../../lake/reading/dialect.ts';
import { type Partitioning, partitioningOf } from '../../lake/reading/hive.ts';
import {
  describe,
  digestOf,
  firstFileOnly,
  namedColumns,
  physicalScan,
  readingOf,
  sampleSize,
  typesEachFile,
} from '../../lake/reading/scans.ts';
import type { Column } from '../../sql/ast.ts';
import { type ColumnText, columnsOf } from '../../sql/data-type.ts';
import { type Reader, readerSql, samplesAll, unitesSchemas } from '../../sql/reader.ts';
import type { Segment } from '../storage/catalog.ts';
import { isSameEngine, schemasCompare } from '../storage/validity.ts';
import { type Assignment, assignFiles } from './assignment.ts';

/** A listing as one reader sees it: its columns, and which segment answers for each file. */
export interface Lake extends Assignment {
  readonly reader: Reader;
  /** The files' own columns, and all that `*` gives, with partitions and the like. */
  readonly physical: readonly ColumnText[];
  readonly columns: readonly Column[];
  /** Folded names of the columns that come from paths or positions. No index speaks for those. */
  readonly derived: ReadonlySet<string>;
  readonly partitioning: Partitioning | undefined;
  /** The files that decide names and types, and the options that make a shorter list detect what the full one does. */
  readonly schemaFiles: readonly number[];
  readonly pinned: Readonly<Record<string, string>>;
  /** False if a file that was described is so new that it could change without changing its identity. */
  readonly settled: boolean;
  /** For CSV and JSON: whether the first file alone yields the same columns as the whole sample. */
  readonly firstSuffices: boolean;
  /** Whether a segment's dates and times were read with the formats that apply now. */
  datesAgree(segment: Segment): boolean;
  /** Equal for files with the same columns. Nothing for a file whose columns no segment knows. */
  schemaOf(position: number): string | undefined;
}

export interface LakeContext {
  readonly engine: Engine;
  readonly settings: Settings;
  readonly lease: Lease;
}

/** `segments` are in order of preference. Where they already know the columns, no data file is opened. */
export async function openLake(
  listing: Listing,
  reader: Reader,
  segments: readonly Segment[],
  context: LakeContext,
): Promise<Lake> {
  const startedAt = Date.now();
  let settled = true;
  const describeScan = (positions: readonly number[], scan: (paths: string[]) => string): Promise<ColumnText[]> => {
    settled &&= positions.every((position) => unsettledFor(at(listing.files, position), startedAt) === 0);
    const paths = positions.map((position) => at(listing.paths, position));
    return context.engine.borrow((connection) => describe(connection, `FROM ${scan(paths)}`), context.lease);
  };
  const reading = readingOf(reader, context.settings);
  const alike = segments.filter((segment) => segment.reading === reading);
  const first = samplesAll(reader) ? [] : [...listing.files.slice(0, sampleSize(reader)).keys()];

  const describeFiles: Describe = (positions) => describeScan(positions, (paths) => physicalScan(reader, paths));
  const typed = typesEachFile(reader)
    ? await byOwnSchemas(listing, reader, alike, describeFiles, context.settings)
    : await bySample(listing, reader, alike, describeFiles, context);
  const partitioning = partitioningOf(listing.paths, reader);
  const { union_by_name: _, ...layout } = reader.layout;
  const pinned = namedColumns(reader, typed.physical);
  const isDetected = !('hive_partitioning' in layout || 'hive_types' in layout);
  if (partitioning && isDetected) pinned.hive_partitioning = String(partitioning.enabled);
  if (partitioning && !isDetected && !partitioning.enabled)
    throw new Refusal('unsupported-source', 'the partition folders are irregular');

  let schemaFiles = typed.schemaFiles ?? first;
  let all = typed.physical;
  const derived = new Set([...(partitioning?.keys.keys() ?? [])].map(foldName));

  if (derived.size > 0 || 'filename' in layout || 'file_row_number' in layout) {
    const witnesses = ascending([0, ...(partitioning?.representatives ?? [])]);
    const options = { ...layout, ...pinned, ...firstFileOnly(reader) };
    const [laidOut, own] = await Promise.all([
      describeScan(witnesses, (paths) => readerSql(reader, pathList(paths), options)),
      samplesAll(reader) ? typed.physical : describeFiles([0]),
    ]);
    for (const [name] of laidOut) if (!own.some(([other]) => other === name)) derived.add(foldName(name));
    const extra = new Map(
      laidOut.filter(([name]) => derived.has(foldName(name))).map((column) => [foldName(column[0]), column]),
    );
    const replaced = typed.physical.map(
      (column): ColumnText => [column[0], extra.get(foldName(column[0]))?.[1] ?? column[1]],
    );
    all = [
      ...replaced,
      ...[...extra]
        .filter(([name]) => !typed.physical.some(([other]) => foldName(other) === name))
        .map(([, column]) => column),
    ];
    const types = [...(partitioning?.keys.keys() ?? [])].map(
      (key) => `${quoteText(key)}: ${quoteText(extra.get(foldName(key))?.[1] ?? 'VARCHAR')}`,
    );
    const isOpen = types.length > 0 && layout.hive_types_autocast !== 'false';
    if (isOpen && 'hive_types' in layout) schemaFiles = ascending([...schemaFiles, ...witnesses]);
    else if (isOpen) pinned.hive_types = `{${types.join(', ')}}`;
  }
  const { assignment, physical, datesAgree, firstSuffices = false } = typed;
  return {
    ...assignment,
    reader,
    physical,
    columns: columnsOf(all),
    derived,
    partitioning,
    schemaFiles,
    pinned,
    settled,
    firstSuffices,
    datesAgree,
    schemaOf: schemaFinder(assignment, context.settings),
  };
}

export function ascending(positions: Iterable<number>): number[] {
  return [...new Set(positions)].sort((a, b) => a - b);
}

type Describe = (positions: readonly number[]) => Promise<ColumnText[]>;

interface Typed {
  readonly assignment: Assignment;
  readonly physical: readonly ColumnText[];
  readonly schemaFiles?: readonly number[];
  readonly firstSuffices?: boolean;
  datesAgree(segment: Segment): boolean;
}

function schemaFinder({ groups, groupOf, fileOf }: Assignment, settings: Settings): Lake['schemaOf'] {
  const texts = groups.map(({ segment }) =>
    segment && schemasCompare(segment, settings) ? segment.schemas.map((schema) => JSON.stringify(schema)) : undefined,
  );
  return (position) => {
    const group = at(groupOf, position);
    return texts[group]?.[at(groups, group).segment?.files.schema[at(fileOf, position)] ?? -1];
  };
}

/** Columns come from the first file, or with `union_by_name` from the first of each schema and all unknown ones. */
async function byOwnSchemas(
  listing: Listing,
  reader: Reader,
  segments: readonly Segment[],
  describeFiles: Describe,
  settings: Settings,
): Promise<Typed> {
  // Parquet states its types, so its segments outlive a version, unless their schemas must stand in for the files'.
  const holds = (segment: Segment): boolean =>
    reader.format === 'parquet'
      ? !unitesSchemas(reader) || schemasCompare(segment, settings)
      : isSameEngine(segment, settings);
  const assignment = await assignFiles(listing, segments.filter(holds), reader.format);
  const datesAgree = (): boolean => true;
  if (!unitesSchemas(reader)) {
    const { segment } = at(assignment.groups, at(assignment.groupOf, 0));
    const stored =
      segment && isSameEngine(segment, settings)
        ? segment.schemas[at(segment.files.schema, at(assignment.fileOf, 0))]?.columns
        : undefined;
    return { assignment, physical: stored ?? (await describeFiles([0])), datesAgree };
  }
  const schemaOf = schemaFinder(assignment, settings);
  const seen = new Set<string | undefined>();
  const schemaFiles = [...listing.files.keys()].filter((position) => {
    const schema = schemaOf(position);
    return schema === undefined || (!seen.has(schema) && seen.add(schema));
  });
  return { assignment, physical: await describeFiles(schemaFiles), schemaFiles, datesAgree };
}

/**
 * A segment built from another sample still holds if this one yields the same columns and dialect. Where all files are
 * sampled it does not, as only its own files were shown to read the same with their columns named.
 */
async function bySample(
  listing: Listing,
  reader: Reader,
  segments: readonly Segment[],
  describeFiles: Describe,
  context: LakeContext,
): Promise<Typed> {
  const sample = listing.files.slice(0, sampleSize(reader));
  const digest = digestOf(sample);
  const isSame = (segment: Segment): boolean =>
    segment.sample?.digest === digest && isSameEngine(segment, context.settings);
  const physical = segments.find(isSame)?.schemas[0]?.columns ?? (await describeFiles([...sample.keys()]));
  const others = segments.filter(
    (segment) =>
      !samplesAll(reader) &&
      !isSame(segment) &&
      JSON.stringify(segment.schemas[0]?.columns) === JSON.stringify(physical),
  );
  const dialect: Dialect | undefined =
    others.length > 0
      ? await context.engine.borrow(
          (connection) => dialectOf(connection, reader, at(listing.files, 0), physical),
          context.lease,
        )
      : undefined;
  const valid = segments.filter(
    (segment) => isSame(segment) || (others.includes(segment) && segment.sample?.dialect === dialect?.text),
  );
  const hasDates = physical.some(([, type]) => /DATE|TIME/.test(type));
  return {
    assignment: await assignFiles(listing, valid, reader.format),
    physical,
    // Under the same sample, a file is marked as alike only if this holds.
    firstSuffices: others.length === 0 || JSON.stringify(await describeFiles([0])) === JSON.stringify(physical),
    datesAgree: (segment) =>
      isSame(segment) || !hasDates || (dialect?.fixesDates === true && segment.sample?.fixesDates === true),
  };
}
