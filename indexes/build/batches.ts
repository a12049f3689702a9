import { groupBy, sum } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { foldName } from '../../base/quote.ts';
import type { Column, DataType } from '../../sql/ast.ts';
import { columnsOf } from '../../sql/data-type.ts';
import { raw, rewrite } from '../../sql/expr.ts';
import { toSql } from '../../sql/print.ts';
import { type Codec, codecFor } from '../keys/codec.ts';
import { KINDS } from '../kinds/index.ts';
import { typeAt } from '../lookup/assignment.ts';
import type { IndexShape } from '../storage/format.ts';
import type { Batch, IncludedValue, IndexSpec, InspectedFile, Job } from './job.ts';
import type { Limits } from './limits.ts';
import { settingsOf, type Target } from './targets.ts';

/** A segment is staged and sorted in memory, so these and `Limits.segmentRows` bound a build's memory. */
const MAX_VALUES = 48_000_000;
const MAX_BYTES = 512 * 2 ** 20;
export const MAX_FILES = 25_000;
/** How many values a row counts as, for each index on it, unless the kind of index gives its own weight. */
const TEXT_WEIGHT = 4;
const LIST_WEIGHT = 8;
/** Rows in a text file are not known before it is read, and are guessed high. */
const TEXT_BYTES_PER_ROW = 40;
const COMPRESSION_RATIO = 6;
const OUTGROWN = 2;

/** A column of the type NULL has no values, and so is indexed like one that the file lacks. */
function ownType(columns: readonly Column[], path: readonly string[]): ReturnType<typeof typeAt> {
  const isNull = (_: string, last: number): boolean =>
    (typeAt(columns, path.slice(0, last + 1)) as DataType).sql === '"NULL"';
  return path.some(isNull) ? 'absent' : typeAt(columns, path);
}

/** The indexes that can be built on files with these columns. Values are taken in the file's own type. */
export function specsFor(
  { columns: described }: InspectedFile['schema'],
  job: Pick<Job, 'columns' | 'lake' | 'settings'>,
  lakeRows = 0,
): IndexSpec[] {
  const columns = columnsOf(described);
  return job.columns.flatMap(({ column, kind, tuning, target, includes = [] }): IndexSpec[] => {
    const found = target.fields.map((field) => ownType(columns, field.path));
    if (found.includes('other')) return [];
    const types = target.fields.map((field, index) => (typeof found[index] === 'object' ? found[index] : field.type));
    const isField = target.expr.kind === 'field';
    if (!isField && types.some(({ sql }, index) => sql !== at(target.fields, index).type.sql)) return [];
    const type = isField ? at(types, 0) : target.type;
    const codec = codecFor((type.element ?? type).sql);
    if (!codec || KINDS[kind].refuses(codec)) return [];
    const fitted = KINDS[kind].fit?.(tuning, codec) ?? tuning;
    const value = rewrite(target.expr, (part) =>
      part.kind === 'field' && ownType(columns, part.path) === 'absent'
        ? raw(`CAST(NULL AS ${part.type.sql})`)
        : undefined,
    );
    const includedValues = type.element ? [] : includes.flatMap((other) => includedValue(other, columns) ?? []);
    const included = includedValues.map(({ name, codec: own, other }) => ({
      name,
      type: own.type,
      settings: settingsOf(other, job.lake.reader.format, job.settings),
    }));
    return [
      {
        includedValues,
        ...(included.length > 0 && { included }),
        ...{
          column,
          kind,
          tuning: KINDS[kind].scale?.(fitted, lakeRows) ?? fitted,
          codec,
          isField,
          target: target.id,
          element: type.element !== undefined,
          type: codec.type,
          value: toSql(value),
        },
        inputs: target.fields.map(({ path }, index) => ({ path: [...path], type: at(types, index).sql })),
        settings: settingsOf(target, job.lake.reader.format, job.settings),
      },
    ];
  });
}

/** Nothing if these files give the column a type that cannot be stored. Files that lack it give NULL. */
function includedValue(other: Target, columns: readonly Column[]): (IncludedValue & { other: Target }) | undefined {
  const { path } = at(other.fields, 0);
  const own = ownType(columns, path);
  const codec = own === 'other' ? undefined : codecFor((own === 'absent' ? other.type : own).sql);
  const value = own === 'absent' ? `CAST(NULL AS ${other.type.sql})` : toSql(other.expr);
  return codec && { name: at(path, 0), codec, value, other };
}

export function shapeOfSpec({
  codec: _codec,
  value: _value,
  includedValues: _values,
  ...shape
}: IndexSpec): IndexShape {
  return shape;
}

type Weighed = Pick<IndexShape, 'kind' | 'type' | 'element' | 'tuning' | 'included'>;

function valueWeight(codec: Codec | undefined): number {
  return codec?.stored === 'VARCHAR' ? TEXT_WEIGHT : 1;
}

/** The memory that one stored entry takes, where an integer takes 1. */
export function entryWeight({ kind, type, tuning, included = [] }: Weighed): number {
  const codec = codecFor(type);
  const key = valueWeight(codec && KINDS[kind].keyCodec(codec, tuning));
  return key + sum(included, (column) => valueWeight(codecFor(column.type)));
}

/** The most rows that a segment with these indexes may have. */
export function rowLimit(specs: readonly Weighed[], { segmentRows }: Limits): number {
  const weights = specs.map(
    (spec) => (KINDS[spec.kind].weight ?? entryWeight(spec)) * (spec.element ? LIST_WEIGHT : 1),
  );
  // The heaviest index counts twice: once staged, and once sorted.
  return Math.min(
    segmentRows,
    MAX_VALUES / (weights.reduce((total, weight) => total + weight, 0) + Math.max(1, ...weights)),
  );
}

function bytesOf({ file }: InspectedFile): number {
  return file.size * (/\.(gz|zst)$/i.test(file.path) ? COMPRESSION_RATIO : 1);
}

function rowsOf(file: InspectedFile): number {
  return file.rows ?? bytesOf(file) / TEXT_BYTES_PER_ROW;
}

export function indexedRows({ lake }: Pick<Job, 'lake'>): number {
  return sum(lake.groups, ({ segment, rows }) => (segment ? rows : 0));
}

/** Whether the lake has far more rows than an index was tuned for. The margin keeps a lake at the border from being rebuilt. */
export function isOutgrown({ kind, tuning }: IndexShape, job: Pick<Job, 'lake' | 'limits'>): boolean {
  const wanted = KINDS[kind].scale?.(tuning, Math.max(job.limits.lakeRows, indexedRows(job)) / OUTGROWN) ?? {};
  return Object.entries(wanted).some(([key, number]) => number > (tuning[key] ?? 0));
}

/** Splits files into batches of about equal size, keeping their order. `newRows` is by how many they make the index grow. */
export function planBatches(
  files: readonly InspectedFile[],
  job: Job,
  newRows = sum(files, rowsOf),
): Omit<Batch, 'id'>[] {
  const targets = job.columns.flatMap(({ target, includes = [] }) => [target, ...includes]);
  const names = new Set(targets.flatMap(({ fields }) => fields.map(({ path }) => path[0]?.toLowerCase())));
  const keys = new Map<InspectedFile['schema'], string>();
  const keyOf = ({ schema }: InspectedFile): string => {
    if (!job.lake.reading.hasOwnTypes) return '';
    // One scan reads a batch, with the first file's types, so its files must agree on the columns that it reads.
    const relevant = schema.columns.filter(
      ([name]) => names.has(name.toLowerCase()) || /^file_(index|row_number)$/i.test(name),
    );
    const key =
      keys.get(schema) ??
      JSON.stringify(
        job.lake.reader.format === 'parquet' ? relevant.map(([name, type]) => [foldName(name), type]).sort() : schema,
      );
    keys.set(schema, key);
    return key;
  };
  const lakeRows = Math.max(job.limits.lakeRows, indexedRows(job) + newRows);
  return [...groupBy(files, keyOf).values()].flatMap((group) => {
    const specs = specsFor(at(group, 0).schema, job, lakeRows);
    const limit = rowLimit(specs, job.limits);
    const load = (file: InspectedFile): number =>
      Math.max(rowsOf(file) / limit, bytesOf(file) / MAX_BYTES, 1 / MAX_FILES);
    const total = sum(group, load);
    const size = total / Math.ceil(total);
    let before = 0;
    const batchOf = (file: InspectedFile): number => {
      before += load(file);
      return Math.floor((before - load(file) / 2) / size);
    };
    const batches = [...groupBy(group, batchOf).values()];
    const isInterim = batches.length > 1 && job.definition.materialize === 0;
    return batches.map((batch) => ({ files: batch, specs, isInterim }));
  });
}
