import { sum, toRuns } from '../base/collections.ts';
import { at } from '../base/errors.ts';
import { quoteName, quotePath } from '../base/quote.ts';
import type { AmountsRead, ScanReport } from '../base/report.ts';
import { QUIRKS } from '../duckdb/quirks.ts';
import { mostPieces, textCost } from '../estimators/cost.ts';
import { scanCost } from '../estimators/forecast.ts';
import type { LookupContext } from '../indexes/lookup/context.ts';
import { COPY_FILE } from '../indexes/lookup/copies.ts';
import type { IndexedLake } from '../indexes/lookup/indexed-lake.ts';
import { unlessDamaged } from '../indexes/lookup/open-indexes.ts';
import { mistakesNullFields } from '../lake/reading/statistics.ts';
import { type Coverage, filesOf, forEachFile } from '../planner/coverage.ts';
import { amongRuns, JOINED_LIST } from './number-filter.ts';
import { totalBytesOf } from './skipped-bytes.ts';
import { planSplitReads, type SplitRead, selectSplits, splitsAt } from './split-reads.ts';

/** A query that gives a scan's columns and, in the scan's order, at least the covered rows. */
export interface Pieces {
  readonly sql: string;
  readonly narrowed: NonNullable<ScanReport['narrowed']>;
  readonly read?: ScanReport['read'];
  /** The data files that it opens. */
  readonly positions: readonly number[];
  /** For the report: why some of those are needed only for the schema, if any are. */
  readonly why: string | undefined;
}

/** What the statement around a scan can bear: several pieces, and a filter on `file_index`. */
export interface Leeway {
  readonly mayUnite: boolean;
  readonly mayIndexFiles: boolean;
  /** Whether pieces should be read side by side, which means that all are read before the first row comes. */
  readonly readsAtOnce: boolean;
}

/** A filter on `file_row_number`. One that lists its rows passes only a few. */
interface RowFilter {
  readonly sql: string;
  readonly isListed: boolean;
  /** Whether the filter leaves the rows in any order. */
  readonly shuffles: boolean;
  /** Those that it is expected to leave, of all that the file has. */
  readonly rowGroups: { readonly touched: number; readonly all: number };
}

interface Piece {
  readonly positions: number[];
  readonly copy?: string | undefined;
  readonly rows?: RowFilter | undefined;
  readonly text?: SplitRead | undefined;
}

const MAX_COPY_RANGES = 64;
const MAX_LISTED_ROWS = 512;

/** Pieces tell files apart by `file_index`, and find rows by `file_row_number`; a real column would hide those. */
export function allowsPieces({ reading, columns }: IndexedLake): boolean {
  return reading.isSeparable && !columns.some(({ name }) => /^(file_index|file_row_number)$/i.test(name));
}

/** Nothing if whole files are as good: no copy serves, and no file has row groups or splits to spare. */
export async function piecesFor(
  lake: IndexedLake,
  coverage: Coverage,
  wanted: readonly number[],
  context: LookupContext,
  leeway: Leeway,
): Promise<Pieces | undefined> {
  if (wanted.length === 0) return noRows(lake, context);
  const copies = await Promise.all(lake.groups.map((_, group) => copyPath(lake, coverage, group, context)));
  const most = Math.max(...lake.groups.map(mostPieces));
  const isFew = wanted.length <= most;
  const rowFilters = isFew ? rowFiltersOf(lake, coverage) : new Map<number, RowFilter>();
  const texts = planSplitReads(lake, coverage, isFew ? wanted : [], context);
  const arrange = (): Piece[] | undefined => {
    const pieces = piecesOf(lake, wanted, { copies, rowFilters, texts }, most);
    return pieces && isBearable(lake, pieces, leeway) ? pieces : undefined;
  };

  // Each file whose splits cannot be had after all is read whole, which may change whether the others pay.
  const selected = new Map<SplitRead, string>();
  while (texts.size > 0) {
    const pieces = arrange();
    if (!pieces || !splitsPay(lake, pieces, wanted, context)) break;
    for (const read of pieces.flatMap(({ text }) => (text && !selected.has(text) ? text : []))) {
      const sql = await selectSplits(read, lake, context);
      if (sql) selected.set(read, sql);
      else texts.delete(read.position);
    }
    if (pieces.every(({ text }) => !text || selected.has(text))) return unitePieces(lake, pieces, selected, leeway);
  }
  texts.clear();
  const pieces = rowFilters.size > 0 || copies.some(Boolean) ? arrange() : undefined;
  return pieces && unitePieces(lake, pieces, selected, leeway);
}

/** DuckDB needs a file to scan even if none can match, and it would read all of a large text file. */
function noRows(lake: IndexedLake, context: LookupContext): Pieces | undefined {
  if (!lake.pinnedScan || !lake.restrict([]).positions.some((position) => splitsAt(lake, position, context)))
    return undefined;
  const columns = lake.columns.map(({ name, type }) => `CAST(NULL AS ${type.sql}) AS ${quoteName(name)}`);
  const sql = `SELECT ${columns.join(', ')} WHERE false`;
  return { sql, narrowed: 'splits', read: amountsOf(lake, []), positions: [], why: undefined };
}

/** What can be read in place of whole files: a copy for each group, and row groups or splits by position. */
interface Narrowings {
  readonly copies: readonly (string | undefined)[];
  readonly rowFilters: ReadonlyMap<number, RowFilter>;
  readonly texts: ReadonlyMap<number, SplitRead>;
}

/** Neighbours that are read whole, or from one copy, make one piece. Nothing if there are more than `most`. */
function piecesOf(
  lake: IndexedLake,
  wanted: readonly number[],
  { copies, rowFilters, texts }: Narrowings,
  most: number,
): Piece[] | undefined {
  const pieces: Piece[] = [];
  for (const position of wanted) {
    const copy = copies[at(lake.groupOf, position)];
    const [rows, text] = copy ? [] : [rowFilters.get(position), texts.get(position)];
    const last = pieces.at(-1);
    const follows = !copy || at(lake.fileOf, position) > (lake.fileOf[last?.positions.at(-1) ?? -1] ?? 0);
    const isAlone = rows || text || last?.rows || last?.text;
    if (last && last.copy === copy && !isAlone && follows) last.positions.push(position);
    else if (pieces.push({ positions: [position], copy, rows, text }) > most) return undefined;
  }
  return pieces;
}

/** Whether a piece's list has files that are there only for the schema, whose rows a filter on `file_index` drops. */
function isPadded(lake: IndexedLake, { positions, text }: Piece): boolean {
  return !text && lake.restrict(positions).positions.length > positions.length;
}

function isBearable(lake: IndexedLake, pieces: readonly Piece[], { mayUnite, mayIndexFiles }: Leeway): boolean {
  if (pieces.length > 1 && !mayUnite) return false;
  // A filter on a column from the path makes DuckDB drop files from the list, and number the rest anew.
  return (lake.derived.size === 0 && mayIndexFiles) || !pieces.some((piece) => isPadded(lake, piece));
}

function sizeOf({ listing }: IndexedLake, positions: Iterable<number>): number {
  return sum(positions, (position) => Math.max(0, at(listing.files, position).size));
}

/** DuckDB reads all of a text file that a filter on `file_index` drops, and does so again for each piece that lists it. */
function splitsPay(
  lake: IndexedLake,
  pieces: readonly Piece[],
  wanted: readonly number[],
  { exhaustive }: LookupContext,
): boolean {
  if (exhaustive && pieces.some(({ text }) => text?.some)) return true;
  const listCost = (positions: readonly number[]): number => textCost(sizeOf(lake, lake.restrict(positions).positions));
  const cost = sum(pieces, ({ positions, copy, text }) => text?.cost ?? (copy ? 0 : listCost(positions)));
  return pieces.some(({ text }) => text) && cost < listCost(wanted);
}

function unitePieces(
  lake: IndexedLake,
  pieces: readonly Piece[],
  selected: ReadonlyMap<SplitRead, string>,
  { readsAtOnce }: Leeway,
): Pieces {
  const opened = new Set(pieces.flatMap(({ text }) => text?.position ?? []));
  const selects = (readsAtOnce ? stretchesOf(pieces) : pieces.map((piece) => [piece])).map((stretch) => {
    if (stretch.length > 1) return readSideBySide(lake, stretch, opened);
    const piece = at(stretch, 0);
    if (piece.text) return selected.get(piece.text);
    if (piece.copy) return readCopy(lake, piece, piece.copy);
    const select = `SELECT *${piece.rows ? ' EXCLUDE (file_row_number)' : ''} ${fromFiles(lake, piece, opened)}`;
    return piece.rows?.shuffles ? `(${select} ORDER BY file_row_number ASC)` : select;
  });
  const padded = pieces.find((piece) => isPadded(lake, piece));
  const ofFiles = pieces.some(({ text }) => text) ? 'splits' : 'row-groups';
  return {
    sql: selects.join(' UNION ALL '),
    narrowed: pieces.some(({ copy }) => copy) ? 'materialized' : ofFiles,
    read: amountsOf(lake, pieces),
    positions: [...opened].sort((a, b) => a - b),
    why: padded && lake.restrict(padded.positions).why,
  };
}

function amountsOf(lake: IndexedLake, pieces: readonly Piece[]): AmountsRead {
  const copied = new Set(pieces.flatMap(({ copy, positions }) => (copy ? at(lake.groupOf, at(positions, 0)) : [])));
  const bytesOf = ({ positions, copy, rows, text }: Piece): number => {
    if (text || copy) return text?.bytes ?? 0;
    if (rows) return (sizeOf(lake, positions) * rows.rowGroups.touched) / rows.rowGroups.all;
    // Of a Parquet file that is there for the schema, only the footer is read.
    return sizeOf(lake, lake.reader.format === 'parquet' ? positions : lake.restrict(positions).positions);
  };
  const copyBytes = sum(copied, (group) => at(lake.groups, group).segment?.copies?.blobs?.rows.size ?? 0);
  return {
    parts: copied.size,
    rowGroups: sum(pieces, ({ rows }) => rows?.rowGroups.touched ?? 0),
    splits: sum(pieces, ({ text }) => text?.some?.count ?? 0),
    bytes: Math.round(copyBytes + sum(pieces, bytesOf)),
    totalBytes: totalBytesOf(lake.listing),
  };
}

async function copyPath(
  lake: IndexedLake,
  coverage: Coverage,
  index: number,
  context: LookupContext,
): Promise<string | undefined> {
  const [group, covered] = [at(lake.groups, index), at(coverage, index)];
  const { segment } = group;
  const blob = segment?.copies?.blobs?.rows;
  if (!segment || !blob || covered.substitute?.kind !== 'copy') return undefined;
  const files = filesOf(covered, group)?.length ?? group.files;
  const isBetter = context.exhaustive ? files > 1 : covered.substitute.cost < scanCost(group, { files });
  return isBetter ? unlessDamaged(context, () => context.blobs.open(segment.home, blob)) : undefined;
}

/** By position, a filter on `file_row_number` for each file in which it is likely to skip most row groups. */
function rowFiltersOf({ groups }: IndexedLake, coverage: Coverage): Map<number, RowFilter> {
  const filters = new Map<number, RowFilter>();
  for (const [index, group] of groups.entries()) {
    const files = group.segment?.physicalRows && group.rowGroups > group.files ? group.segment.files : undefined;
    if (!files) continue;
    forEachFile(at(coverage, index), group, (file, ids, from, to) => {
      const rows = [...ids.subarray(from, Math.min(to, from + MAX_LISTED_ROWS + 1))].map(
        (id) => id - at(group.rowStarts, file),
      );
      const [first, last] = [at(rows, 0), at(ids, to - 1) - at(group.rowStarts, file)];
      const [rowGroups, size] = [at(files.rowGroups, file), at(files.rows, file) / at(files.rowGroups, file)];
      const isListed = rows.length <= MAX_LISTED_ROWS;
      const touched = isListed
        ? new Set(rows.map((row) => Math.floor(row / size))).size
        : Math.ceil((last - first + 1) / size);
      if (touched > 0.75 * rowGroups) return;
      const sql = `file_row_number BETWEEN ${first} AND ${last}${isListed && rows.length > 1 ? ` AND file_row_number IN (${rows.join(', ')})` : ''}`;
      const shuffles = isListed && rows.length >= JOINED_LIST;
      for (const position of group.positions[file] ?? [])
        filters.set(position, { sql, isListed, shuffles, rowGroups: { touched, all: rowGroups } });
    });
  }
  return filters;
}

function readCopy({ fileOf, physical }: IndexedLake, { positions }: Piece, path: string): string {
  const files = positions.map((position) => at(fileOf, position));
  const listed =
    toRuns(files).length > MAX_COPY_RANGES
      ? `${COPY_FILE} IN (${files.join(', ')}) ORDER BY file_row_number ASC`
      : amongRuns(COPY_FILE, files);
  const columns = physical.map(([name]) => quoteName(name)).join(', ');
  const select = `SELECT ${columns} FROM system.main.read_parquet(${quotePath(path)}, hive_partitioning = false) WHERE ${listed}`;
  // No filter moves below an OFFSET. A copy may have Bloom filters where the data files have none.
  const missesBlobs = QUIRKS.missesBlobs && physical.some(([, type]) => type.includes('BLOB'));
  return missesBlobs || mistakesNullFields(physical) ? `(${select} OFFSET 0)` : `(${select})`;
}

/** Neighbours that list their rows go together, and any other piece goes alone. */
function stretchesOf(pieces: readonly Piece[]): Piece[][] {
  const stretches: Piece[][] = [];
  for (const piece of pieces) {
    const last = stretches.at(-1);
    if (piece.rows?.isListed && last?.[0]?.rows?.isListed) last.push(piece);
    else stretches.push([piece]);
  }
  return stretches;
}

/**
 * To keep their order, DuckDB reads the branches of `FROM a UNION ALL FROM b` one after the other, so pieces of one
 * row group each would keep only one thread busy. Below a sort it reads them all at once, and sorting a few rows back
 * into the scan's order takes no time to speak of.
 */
function readSideBySide(lake: IndexedLake, pieces: readonly Piece[], opened: Set<number>): string {
  // No real column is called `file_index`, so that name is free for the number of the piece.
  const selects = pieces.map(
    (piece, number) => `SELECT *, ${number} AS file_index FROM (SELECT * ${fromFiles(lake, piece, opened)})`,
  );
  return `(SELECT * EXCLUDE (file_index, file_row_number) FROM (${selects.join(' UNION ALL ')}) ORDER BY file_index ASC, file_row_number ASC)`;
}

/** The FROM and WHERE of a piece. One that filters rows has `file_row_number` as a further column. */
function fromFiles(lake: IndexedLake, { positions: wanted, rows }: Piece, opened: Set<number>): string {
  const list = lake.restrict(wanted);
  const { positions } = list;
  for (const position of positions) opened.add(position);
  const indices = positions.flatMap((position, index) => (wanted.includes(position) ? [index] : []));
  const filters = [positions.length > wanted.length && amongRuns('file_index', indices), rows?.sql].filter(Boolean);
  // The virtual column of this name would fail where columns are fetched late (`LATE_FETCH_WORDS`).
  const scan = lake.scanSql(list, rows ? { file_row_number: 'true' } : {});
  return `FROM ${scan}${filters.length > 0 ? ` WHERE ${filters.join(' AND ')}` : ''}`;
}
