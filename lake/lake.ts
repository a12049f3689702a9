import { at } from '../base/errors.ts';
import { pathList } from '../base/quote.ts';
import type { Column } from '../sql/ast.ts';
import { type ColumnText, columnsOf } from '../sql/data-type.ts';
import { type Reader, readerSql } from '../sql/reader.ts';
import { Examiner, type ExaminerContext } from './examiner.ts';
import type { Listing } from './listing/listing.ts';
import type { CsvSyntax, FileFacts, ReadingFacts, ShorterFile } from './reading/facts.ts';
import type { Partitioning } from './reading/hive.ts';
import { type Layout, layoutOf, withOwnNames, withoutLayout } from './reading/layout.ts';
import type { FileList, ReaderOptions, Reading, ReadingContext } from './reading/reading.ts';
import { describe } from './reading/scans.ts';
import { atLeastTwoFiles, mayStandAlone } from './reading/statistics.ts';
import { mistypableColumns } from './reading/united-bounds.ts';
import { readingsOf, wayOf } from './reading/ways.ts';
import { type Relist, readOnTheSide } from './side-read.ts';

/** What the statement around a scan asks of its list of files. */
export interface Surroundings {
  /** Whether it filters by path, and also reads a column that is `mistypable`. */
  readonly mayMistype?: boolean;
  /** Whether it may name a struct. It is taken to, unless this is false. */
  readonly readsStructs?: boolean;
  /** Whether it may fall back to the whole glob at run time, with the list's options. */
  readonly mayReadAll?: boolean;
}

/** A listing as one reader sees it. Files are named by their positions in the listing. */
export interface Lake {
  readonly listing: Listing;
  readonly relist: Relist;
  readonly reader: Reader;
  readonly reading: Reading;
  /** The files' own columns. */
  readonly physical: readonly ColumnText[];
  /** All that `*` gives, with partitions and the like. */
  readonly columns: readonly Column[];
  /** Folded names of the columns that come from paths or positions. No index speaks for those. */
  readonly derived: ReadonlySet<string>;
  readonly partitioning: Partitioning | undefined;
  /** Folded names of the columns on which DuckDB could fail, given a shorter list and a filter on paths. */
  readonly mistypable: ReadonlySet<string>;
  /** False if a file that was described is so new that it could change without changing its identity. */
  readonly settled: boolean;
  /** Whether every column, in files that were read as `stored` says, is still decoded alike. */
  readsAlike(stored: ReadingFacts): boolean;
  /** The shortest list that reads the wanted files exactly as the whole list does. */
  restrict(wanted: readonly number[], surroundings?: Surroundings): FileList;
  /** A reader call for such a list, with the paths spelled as the user's glob gives them. */
  scanSql(list: FileList, more?: ReaderOptions): string;
  /**
   * A reader call for files that hold stretches of one of the lake's files, and that lie in folders of the same
   * partitions. It has no `filename`. Absent if stretches cannot be read by themselves.
   */
  readonly pinnedScan:
    | ((paths: readonly string[], syntax: CsvSyntax | undefined, hasHead: boolean) => string)
    | undefined;
  /**
   * Reads the wanted files on the side, with their own columns or with all. The work gets a reader call, and the
   * positions of the files that it names. This gives nothing if one of those changed meanwhile.
   */
  read<T>(
    wanted: readonly number[],
    columns: 'own' | 'all',
    work: (scanSql: string, positions: readonly number[]) => Promise<T>,
  ): Promise<T | undefined>;
}

export type LakeContext = ExaminerContext;

/** What is stored about a lake's files. Where it has their columns, opening the lake opens no data file. */
export interface LakeMemory<Stored extends ReadingFacts> {
  /** In order of preference. */
  readonly stored: readonly Stored[];
  /** Is told which of them hold, and says what those know of each file. */
  recall(holding: readonly Stored[]): Promise<FileFacts>;
  /** What those that hold knew of a file that has grown since. */
  shorter(position: number): ShorterFile | undefined;
}

export async function openLake<Stored extends ReadingFacts>(
  listing: Listing,
  written: Reader,
  memory: LakeMemory<Stored>,
  context: LakeContext,
): Promise<Lake> {
  const trial = new Examiner(listing, written, context);
  const reader = await withOwnNames(written, listing.paths, (positions, options) => trial.describe(positions, options));
  const examiner = new Examiner(listing, reader, context);
  const readings = readingsOf(reader, context.settings);
  const stored = memory.stored.filter(({ reading }) => readings.includes(reading));
  let known: FileFacts = () => undefined;
  const own: ReadingContext = {
    ...{ listing, reader, stored, settings: context.settings, mayReadAll: context.mayReadAll },
    async accept(holds) {
      known = await memory.recall(stored.filter(holds));
      return known;
    },
    shorter: memory.shorter,
    describe: (positions, options) => examiner.describe(positions, options),
    learn: (topic, positions, work, settings) => examiner.learn(topic, positions, work, settings),
    describeAs: (digest, positions, options) => examiner.describeAs(digest, positions, options),
  };
  const reading = await wayOf(reader)(own);
  const layout = await layoutOf({
    ...{ paths: listing.paths, reader, reading, describe: own.describe },
    describeScan: (positions, scan) =>
      examiner.run('path', positions, (connection, paths) => describe(connection, `FROM ${scan(paths)}`)),
  });
  const mistypable = await mistypableColumns(reading, layout.derived, known, own);
  const { relist } = context;
  return lakeOf({ listing, reader, reading, mistypable, settled: examiner.isSettled, relist }, layout, known);
}

function lakeOf(
  base: Pick<Lake, 'listing' | 'reader' | 'reading' | 'mistypable' | 'settled' | 'relist'>,
  layout: Layout,
  known: FileFacts,
): Lake {
  const { listing, reader, reading, relist } = base;
  const { derived, partitioning, witnesses } = layout;

  /** Its options are only those that the way of reading adds for this list. */
  const shortest = (wanted: readonly number[], { readsStructs = true, mayReadAll = false }: Surroundings): FileList => {
    const list = reading.restrict(wanted, { witnesses, hasPathColumns: derived.size > 0, optionsServeAll: mayReadAll });
    const [only = 0, second] = list.positions;
    const hasShrunkToOne = second === undefined && listing.files.length > 1;
    if (reader.format !== 'parquet' || !hasShrunkToOne) return list;
    if (mayStandAlone(known(only), reading.columns, derived, readsStructs)) return list;
    const why = 'given one file, DuckDB would trust the statistics in its footer, which some writers get wrong';
    return { ...list, positions: atLeastTwoFiles(only, wanted.length > 0), why };
  };
  const restrict: Lake['restrict'] = (wanted, surroundings = {}) => {
    if (surroundings.mayMistype) {
      const why =
        'DuckDB 1.5 can fail on fewer files, where it filters by path and reads a column whose type differs between them';
      return { positions: [...listing.files.keys()], options: layout.options, why };
    }
    const list = shortest(wanted, surroundings);
    const whys = [
      list.why,
      witnesses.length > 0 && 'one path with each value shows DuckDB the types of the partitions',
    ];
    return { ...list, options: { ...layout.options, ...list.options }, why: whys.filter(Boolean).join('; ') };
  };
  const scanSql: Lake['scanSql'] = ({ positions, options }, more) =>
    readerSql(reader, pathList(positions.map((position) => at(listing.paths, position))), {
      ...reader.layout,
      ...options,
      ...more,
    });
  const { pinning } = reading;
  const partitions: ReaderOptions = partitioning?.enabled
    ? { ...reader.layout, ...layout.options, filename: '' }
    : { hive_partitioning: 'false' };
  // Where the partitions' types take witnesses, the path of one file would not give them.
  const pinnedScan: Lake['pinnedScan'] =
    pinning && witnesses.length === 0
      ? (paths, syntax, hasHead) =>
          readerSql(reader, pathList(paths), { ...partitions, ...pinning.optionsFor(syntax, hasHead) })
      : undefined;

  return {
    ...base,
    physical: reading.columns,
    columns: columnsOf(layout.columns),
    derived,
    partitioning,
    readsAlike: (stored) => reading.columns.every(([name, type]) => reading.agrees(stored, { path: [name], type })),
    restrict,
    scanSql,
    pinnedScan,
    read(wanted, columns, work) {
      const { positions, options } = shortest(wanted, {});
      const files = positions.map((position) => at(listing.files, position));
      const own = { ...withoutLayout(reader).layout, ...reader.withoutPaths, ...options };
      // Only the paths as they are written give the columns that come from them.
      return readOnTheSide(files, relist, (keys) =>
        work(columns === 'own' ? readerSql(reader, pathList(keys), own) : scanSql(restrict(wanted)), positions),
      );
    },
  };
}
