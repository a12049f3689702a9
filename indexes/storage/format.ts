import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { UNIQUE_NAME } from '../../lake/stores/sealed.ts';
import type { ColumnText } from '../../sql/data-type.ts';
import { KIND_NAMES, TUNING_KEYS } from '../kinds/index.ts';

/** docs/format.md describes these documents. A change that an older reader would misread needs a new version. */
export const FORMAT_VERSION = 2;

/** Row ids must fit a 32-bit bitmap and Parquet's INT32. */
export const MAX_SEGMENT_ROWS = 2 ** 31 - 1;

/** In a file table, the size of a file that the segment no longer answers for. No listing has it. */
export const FORGOTTEN_SIZE = -2;

const id = z.string().regex(UNIQUE_NAME);
const count = z.int().nonnegative();

/** Long arrays are checked in one pass, which is many times faster than a schema for each item. */
function arrayOf<T>(test: (item: unknown) => boolean): z.ZodType<T[]> {
  return z.custom<T[]>((value) => Array.isArray(value) && value.every(test));
}
const numbers = arrayOf<number>((item) => typeof item === 'number');
const isCount = (item: unknown): boolean => Number.isSafeInteger(item) && (item as number) >= 0;
const counts = arrayOf<number>(isCount);
const strings = arrayOf<string>((item) => typeof item === 'string');

/** A file under `data/`. */
export interface Blob {
  readonly name: string;
  readonly size: number;
  readonly checksum: string;
}

/** The pattern keeps a descriptor from naming anything else. */
function isBlob(item: unknown): boolean {
  const { name, size, checksum } = (item ?? {}) as Partial<Record<keyof Blob, unknown>>;
  const isNamed = typeof name === 'string' && /^[0-9a-z-]+\/[0-9a-z-]+\.lsk-[a-z]+$/.test(name);
  return isNamed && isCount(size) && typeof checksum === 'string';
}
const blob = z.custom<Blob>(isBlob);

const indexedColumn = z.object({
  /** As SQL spells it. It is parsed and checked again before each build, and never run as it stands. */
  column: z.string(),
  kind: z.enum(KIND_NAMES),
  tuning: z.record(z.string().regex(new RegExp(`^(${TUNING_KEYS.join('|')})$`)), z.int().min(0).max(64)),
});

const definedColumn = indexedColumn.extend({
  /** Further columns whose values are stored beside each entry, as SQL spells them. */
  include: z.array(z.string()).optional(),
});

/** What the user asked for. The newest one for a source holds. */
export const definitionSchema = z.object({
  id,
  /** A reader call, with paths relative to the folder that holds `_lakeskip`. */
  source: z.object({
    format: z.enum(['parquet', 'csv', 'json']),
    objects: z.literal(true).optional(),
    patterns: z.array(z.string()),
    options: z.string(),
  }),
  columns: z.array(definedColumn),
  /** The share of rows that may be copied, or 0. */
  materialize: z.number().min(0).max(1),
  /** Whether files are checksummed, so that a copy of the lake can adopt the index. */
  portable: z.boolean(),
});

const settings = z.record(z.string(), z.string());

/** A column whose values lie beside an index's entries. The n-th one is the column `c<n>` of each part. */
const includedColumn = z.object({ name: z.string(), type: z.string(), settings });

const storedIndex = indexedColumn.extend({
  target: z.string(),
  element: z.boolean(),
  isField: z.boolean(),
  /** The type of the values, and the fields that they were computed from. */
  type: z.string(),
  inputs: z.array(z.object({ path: z.array(z.string()), type: z.string() })),
  /** The settings that the values depend on. With any, DuckDB's version is one of them. */
  settings,
  included: z.array(includedColumn).optional(),
  root: blob,
  /** The second level of a large index's root. */
  pages: arrayOf<Blob>(isBlob).optional(),
  parts: arrayOf<Blob>(isBlob),
});

const fileTable = z.object({
  path: strings,
  size: numbers,
  modified: numbers,
  changed: numbers,
  inode: numbers,
  /** Of the content, or empty. */
  checksum: strings,
  rows: counts,
  rowGroups: counts,
  schema: counts,
  /** 1 if a CSV or JSON file reads the same when only the first file is sampled. */
  alike: counts,
});

const isColumn = (item: unknown): boolean =>
  Array.isArray(item) && item.length === 2 && item.every((text) => typeof text === 'string');
const columns: z.ZodType<readonly ColumnText[]> = arrayOf<ColumnText>(isColumn);
const dialect = { dialect: z.string(), fixesDates: z.boolean() };

/** Where a CSV or JSON Lines file can be cut, so that each stretch can be read by itself. */
const fileSplits = z.object({
  /** A position in the file table. */
  file: count,
  /** From `premisesOf`. */
  premises: z.string(),
  /** Of the file's contents. It tells later whether the file has only been appended to. */
  checksum: z.string(),
  /** See `CsvSyntax`. These are values, and are quoted wherever they go into SQL. */
  syntax: z
    .object({
      ...{ delim: z.string(), quote: z.string(), escape: z.string(), comment: z.string(), newline: z.string() },
      ...{ skip: count, header: z.boolean(), dateformat: z.string(), timestampformat: z.string() },
    })
    .optional(),
  /** By split. Both are empty if the file was tried and cannot be split. */
  bytes: counts,
  rows: counts,
});

function splitsFit({ file, bytes, rows }: FileSplits, files: FileTable): boolean {
  const total = (sizes: readonly number[]): number => sizes.reduce((sum, size) => sum + size, 0);
  const addsUp = total(rows) === files.rows[file] && [total(bytes), FORGOTTEN_SIZE].includes(files.size[file] ?? -1);
  return file < files.path.length && bytes.length === rows.length && (bytes.length === 0 || addsUp);
}

export const segmentSchema = z
  .object({
    id,
    /** Repeated here, so that either copy can repair the other. */
    definition: definitionSchema,
    replaces: z.array(id),
    /** See `engineOf`. The first release wrote only the minor version. */
    engine: z.string(),
    reading: z.string(),
    /** Only the first release wrote this, and nothing reads it. */
    lakeTypes: z.string().optional(),
    /** See `SampleFacts` and `Typing`. */
    sample: z
      .object({
        digest: z.string(),
        ...dialect,
        quotesAlike: z.boolean().optional(),
        uncommented: z.boolean().optional(),
      })
      .optional(),
    typing: z
      .object({
        digest: z.string(),
        columns,
        head: z
          .object({ ...dialect, quote: z.string().optional(), suffices: z.enum(['alone', 'typed', 'no']) })
          .optional(),
      })
      .optional(),
    /** Whether a row's id, less its file's first, is its `file_row_number`. */
    physicalRows: z.boolean(),
    /** Otherwise, whether a file's rows were numbered in their order, so that a second reading can number them alike. */
    orderedRows: z.boolean().optional(),
    schemas: z.array(z.object({ columns, variant: z.string() })),
    files: fileTable,
    /** Only of large text files, and only with `orderedRows`. */
    splits: z.array(fileSplits).optional(),
    indexes: z.array(storedIndex),
    /** The rows of rare values. No `blobs` if none was worth copying. */
    copies: z
      .object({
        files: count,
        values: count,
        rows: count,
        engine: z.string().optional(),
        blobs: z.object({ rows: blob, values: blob }).optional(),
      })
      .optional(),
  })
  .refine(
    ({ files, schemas, splits = [] }) =>
      splits.every((some) => splitsFit(some, files)) &&
      Object.values(files).every(({ length }) => length === files.path.length) &&
      files.schema.every((schema) => schema < schemas.length) &&
      files.rows.reduce((total, rows) => total + rows, 0) <= MAX_SEGMENT_ROWS,
  );

/** An index's fences and histogram, by bucket of consecutive entries. A page has the same form. */
export const rootSchema = z
  .object({
    /** Buckets in each child: a part, or a page if there are pages. */
    buckets: counts,
    /** Parts in each page, if there are pages. */
    parts: counts.optional(),
    /** The lowest and the highest id, of a row or a file, in each part. */
    firstId: counts.optional(),
    lastId: counts.optional(),
    /** Stored values, as text. A long one is cut, and `cut` lists the buckets whose `high` was. */
    low: strings,
    high: strings,
    cut: counts,
    entries: counts,
    nulls: counts,
    distinct: counts,
    /** The sum of the runs' lengths or the ranges' widths, and else the entries. */
    weight: numbers,
    /** In thousandths: see `scatter` in estimators/. */
    scatter: counts,
    /** Where entries are runs of files: the keys that most files have. */
    common: strings.optional(),
    /** For each sampled row, one byte: the cell of its value. Base64. */
    sample: z.string().optional(),
  })
  .refine(({ buckets, parts, firstId, lastId, low, high, entries, nulls, distinct, weight, scatter }) => {
    const total = buckets.reduce((sum, some) => sum + some, 0);
    return (
      [low, high, entries, nulls, distinct, weight, scatter].every(({ length }) => length === total) &&
      [parts, firstId, lastId].every((some) => !some || some.length === buckets.length)
    );
  });

/** By target, the stored values all of whose rows were copied. */
export const copiedValuesSchema = z.array(z.object({ target: z.string(), values: strings }));

export type IndexedColumn = z.infer<typeof definedColumn>;
export type IncludedColumn = z.infer<typeof includedColumn>;
export type Definition = z.infer<typeof definitionSchema>;
export type StoredIndex = z.infer<typeof storedIndex>;
/** What an index holds, without where it is stored. */
export type IndexShape = Omit<StoredIndex, 'root' | 'pages' | 'parts'>;
export type FileTable = z.infer<typeof fileTable>;
export type FileSplits = z.infer<typeof fileSplits>;
export type Splits = Omit<FileSplits, 'file'>;
export type Descriptor = z.infer<typeof segmentSchema>;
export type StoredRoot = z.infer<typeof rootSchema>;

export function sameSource(a: Definition, b: Pick<Definition, 'source'>): boolean {
  return isDeepStrictEqual(a.source, b.source);
}

export function sameColumn(a: IndexedColumn, b: Pick<IndexedColumn, 'column' | 'kind'>): boolean {
  return a.column === b.column && a.kind === b.kind;
}

/** The names that an index's included columns have in its parts. */
export function includedNames({ included = [] }: Pick<IndexShape, 'included'>): string[] {
  return included.map((_, place) => `c${place}`);
}

export function shapeOfIndex({ root: _root, pages: _pages, parts: _parts, ...shape }: StoredIndex): IndexShape {
  return shape;
}

export function blobsOfIndex({ root, pages = [], parts }: StoredIndex): Blob[] {
  return [root, ...pages, ...parts];
}

export function blobsOf({ indexes, copies }: Descriptor): Blob[] {
  return [...indexes.flatMap(blobsOfIndex), ...Object.values(copies?.blobs ?? {})];
}
