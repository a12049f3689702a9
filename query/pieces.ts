import { toRuns } from '../base/collections.ts';
import { at } from '../base/errors.ts';
import { quoteName, quotePath } from '../base/quote.ts';
import type { ScanReport } from '../base/report.ts';
import { scanCost } from '../estimators/forecast.ts';
import type { LookupContext } from '../indexes/lookup/context.ts';
import { COPY_FILE } from '../indexes/lookup/copies.ts';
import type { IndexedLake } from '../indexes/lookup/indexed-lake.ts';
import { unlessDamaged } from '../indexes/lookup/open-indexes.ts';
import { mistakesNullFields } from '../lake/reading/statistics.ts';
import { type Coverage, filesOf, forEachFile } from '../planner/coverage.ts';

/** A query that gives a scan's columns and, in the scan's order, at least the covered rows. */
export interface Pieces {
  readonly sql: string;
  readonly narrowed: NonNullable<ScanReport['narrowed']>;
  /** The data files that it opens. */
  readonly positions: readonly number[];
}

/** What the statement around a scan can bear: several pieces, and a filter on `file_index`. */
export interface Leeway {
  readonly mayUnite: boolean;
  readonly mayIndexFiles: boolean;
}

interface Piece {
  readonly positions: number[];
  readonly copy?: string | undefined;
  readonly rows?: string | undefined;
}

const MAX_PIECES = 64;
const MAX_LISTED_ROWS = 512;

/** Pieces tell files apart by `file_index`, and find rows by `file_row_number`; a real column would hide those. */
export function allowsPieces({ reading, columns }: IndexedLake): boolean {
  return reading.isSeparable && !columns.some(({ name }) => /^(file_index|file_row_number)$/i.test(name));
}

/** Nothing if whole files are as good: no copy serves, and no file has row groups to spare. */
export async function piecesFor(
  lake: IndexedLake,
  coverage: Coverage,
  wanted: readonly number[],
  context: LookupContext,
  { mayUnite, mayIndexFiles }: Leeway,
): Promise<Pieces | undefined> {
  const copies = await Promise.all(lake.groups.map((_, group) => copyPath(lake, coverage, group, context)));
  const rowFilters = wanted.length <= MAX_PIECES ? rowFiltersOf(lake, coverage) : new Map<number, string>();
  if (rowFilters.size === 0 && !copies.some(Boolean)) return undefined;
  const pieces: Piece[] = [];
  for (const position of wanted) {
    const copy = copies[at(lake.groupOf, position)];
    const rows = copy ? undefined : rowFilters.get(position);
    const last = pieces.at(-1);
    const follows = !copy || at(lake.fileOf, position) > (lake.fileOf[last?.positions.at(-1) ?? -1] ?? 0);
    if (last && last.copy === copy && !last.rows && !rows && follows) last.positions.push(position);
    else if (pieces.push({ positions: [position], copy, rows }) > MAX_PIECES) return undefined;
  }
  const needsFileIndex = ({ positions }: Piece): boolean =>
    lake.restrict(positions).positions.length > positions.length;
  if (pieces.length === 0 || (pieces.length > 1 && !mayUnite)) return undefined;
  // A filter on a column from the path makes DuckDB drop files from the list, and number the rest anew.
  if ((lake.derived.size > 0 || !mayIndexFiles) && pieces.some(needsFileIndex)) return undefined;
  const opened = new Set<number>();
  const selects = pieces.map((piece) =>
    piece.copy ? readCopy(lake, piece, piece.copy) : readFiles(lake, piece, opened),
  );
  return {
    sql: selects.join(' UNION ALL '),
    narrowed: copies.some(Boolean) ? 'materialized' : 'row-groups',
    positions: [...opened].sort((a, b) => a - b),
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
  if (!segment || !blob || !covered.isInCopy) return undefined;
  const files = filesOf(covered, group)?.length ?? group.files;
  const isBetter = context.exhaustive ? files > 1 : (group.copyCost ?? Infinity) < scanCost(group, { files });
  return isBetter ? unlessDamaged(context, () => context.blobs.open(segment.home, blob)) : undefined;
}

/** By position, a filter on `file_row_number` for each file in which it is likely to skip most row groups. */
function rowFiltersOf({ groups }: IndexedLake, coverage: Coverage): Map<number, string> {
  const filters = new Map<number, string>();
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
      const filter = `file_row_number BETWEEN ${first} AND ${last}${isListed && rows.length > 1 ? ` AND file_row_number IN (${rows.join(', ')})` : ''}`;
      for (const position of group.positions[file] ?? []) filters.set(position, filter);
    });
  }
  return filters;
}

function readCopy({ fileOf, physical }: IndexedLake, { positions }: Piece, path: string): string {
  const runs = toRuns(positions.map((position) => at(fileOf, position)));
  const files = runs.map(([first, count]) => `${COPY_FILE} BETWEEN ${first} AND ${first + count - 1}`);
  const listed =
    runs.length > MAX_PIECES
      ? `${COPY_FILE} IN (${positions.map((position) => at(fileOf, position)).join(', ')})`
      : files.join(' OR ');
  const columns = physical.map(([name]) => quoteName(name)).join(', ');
  const select = `SELECT ${columns} FROM system.main.read_parquet(${quotePath(path)}, hive_partitioning = false) WHERE ${listed}`;
  // No filter moves below an OFFSET.
  return mistakesNullFields(physical) ? `(${select} OFFSET 0)` : select;
}

function readFiles(lake: IndexedLake, { positions: wanted, rows }: Piece, opened: Set<number>): string {
  const list = lake.restrict(wanted);
  const { positions } = list;
  for (const position of positions) opened.add(position);
  const indices = positions.flatMap((position, index) => (wanted.includes(position) ? [index] : []));
  const filters = [positions.length > wanted.length ? `file_index IN (${indices.join(', ')})` : undefined, rows].filter(
    Boolean,
  );
  // The virtual column of this name would fail where columns are fetched late (`LATE_FETCH_WORDS`).
  const scan = lake.scanSql(list, rows ? { file_row_number: 'true' } : {});
  return `SELECT *${rows ? ' EXCLUDE (file_row_number)' : ''} FROM ${scan}${filters.length > 0 ? ` WHERE ${filters.join(' AND ')}` : ''}`;
}
