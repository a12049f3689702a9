import type { Progress } from '../../base/status.ts';
import type { Engine, Settings } from '../../duckdb/engine.ts';
import type { Findings } from '../../lake/examiner.ts';
import type { Lister } from '../../lake/listing/lister.ts';
import type { LakeFile } from '../../lake/listing/listing.ts';
import type { Stores } from '../../lake/stores/stores.ts';
import type { ColumnText } from '../../sql/data-type.ts';
import type { Parser } from '../../sql/parser.ts';
import type { Codec } from '../keys/codec.ts';
import type { IndexedLake } from '../lookup/indexed-lake.ts';
import type { Blobs } from '../storage/blobs.ts';
import type { Catalogs } from '../storage/catalog.ts';
import type {
  Blob,
  Definition,
  IndexedColumn,
  IndexShape,
  Splits,
  StoredIndex,
  StoredRoot,
} from '../storage/format.ts';
import type { Home } from '../storage/home.ts';
import type { LeftOut } from './faults.ts';
import type { Limits } from './limits.ts';
import type { Slice } from './slices.ts';
import type { SampledRows } from './summary.ts';
import type { Target } from './targets.ts';

/** What upkeep works with. */
export interface Services {
  readonly engine: Engine;
  readonly parser: Parser;
  readonly lister: Lister;
  readonly stores: Stores;
  readonly catalogs: Catalogs;
  readonly blobs: Blobs;
  readonly indexDir: string | undefined;
  readonly limits: Limits;
}

/** One run of upkeep on one source. */
export interface Job extends Services {
  readonly home: Home;
  readonly definition: Definition;
  readonly lake: IndexedLake;
  readonly columns: readonly (IndexedColumn & { readonly target: Target; readonly includes?: readonly Target[] })[];
  readonly settings: Settings;
  readonly signal: AbortSignal | undefined;
  readonly writer: SegmentWriter;
  /** A name from before the files were listed. Segments with later names may know files that this run does not. */
  readonly startedAs: string;
  /** In an upgrade, the ids of the descriptors that an older release may take for live ones. */
  readonly formerIds: ReadonlySet<string>;
  readonly findings: Findings;
  /** The files of the source that are not in `lake`, or that will not be once it is opened again. */
  readonly leftOut: LeftOut;
  /** Whether the first file that cannot be read ends the run. */
  readonly stopsAtFault: boolean;
  /** Whether no entry of a file that has gone or changed may be left. */
  readonly purges: boolean;
  progress(progress: Progress): void;
}

export interface InspectedFile {
  readonly file: LakeFile;
  /** In the listing. */
  readonly position: number;
  readonly schema: { readonly columns: readonly ColumnText[]; readonly variant: string };
  /** Known beforehand only for Parquet. */
  readonly rows?: number | undefined;
  readonly rowGroups: number;
  readonly splits?: Splits | undefined;
}

/** One index of a segment that is about to be built. */
export interface IndexSpec extends IndexShape {
  readonly codec: Codec;
  /** SQL for the value in a row of these files: a list, if `element` is set. */
  readonly value: string;
  /** The same for each of `included`, and how it is stored. */
  readonly includedValues: readonly IncludedValue[];
}

export interface IncludedValue {
  readonly name: string;
  readonly codec: Codec;
  readonly value: string;
}

/** Files that agree on the types of the indexed fields, and that fit in memory together. */
export interface Batch {
  readonly id: string;
  readonly files: readonly InspectedFile[];
  readonly specs: readonly IndexSpec[];
  /** It is about to be merged with others, so it must be right but need not be quick to look up. */
  readonly isInterim: boolean;
  /** A reader call for a stretch of the batch's one file. If present, only those rows are indexed. */
  readonly stretch?: string;
}

export interface WrittenSegment {
  readonly indexes: StoredIndex[];
  /** By file. */
  readonly rows: number[];
  readonly physicalRows: boolean;
  readonly orderedRows?: boolean | undefined;
}

/** An index whose entries are about to be stored. */
export interface Packing {
  /** The start of its files' names, within `data/`. */
  readonly stem: string;
  readonly index: IndexShape;
  /** Of the whole segment. */
  readonly files: number;
  readonly rows: number;
  /** Of the whole index, where the entries at hand are only a slice of it. */
  readonly expectedEntries?: number;
  /** See `Batch`. */
  readonly isInterim?: boolean;
}

/** The stored parts of some entries, with what the index's root needs to know of them. */
export interface PackedSlice {
  readonly parts: Blob[];
  readonly root: StoredRoot;
  readonly sampled?: SampledRows | undefined;
}

/** In a merge, the ids from `start` up to but not including `stop` move by `shift`. */
export interface Move {
  readonly start: number;
  readonly stop: number;
  readonly shift: number;
}

/** The parts of one segment that may hold a slice's entries. An entry whose id has no move is of a file that is gone. */
export interface SliceInput {
  readonly home: Home;
  readonly parts: readonly Blob[];
  readonly moves: readonly Move[];
  /** Whether all of the segment's files are live, so that it has one move. */
  readonly isWhole: boolean;
}

export interface SliceMerge {
  readonly slice: Slice;
  readonly inputs: readonly SliceInput[];
  readonly packing: Packing;
}

/**
 * Writes the parts and roots of one batch, under `data/<batch id>/`. It publishes nothing: the caller checks that the
 * files did not change meanwhile, and then writes the descriptor. `onStep` takes the share that is done.
 */
export interface SegmentWriter {
  (batch: Batch, job: Job, onStep: (share: number) => void): Promise<WrittenSegment>;
  /** Sorts one slice of a merge, and stores it as parts. */
  merge(slice: SliceMerge, job: Job): Promise<PackedSlice>;
  /** How many batches or slices it takes at once, if more than one. */
  readonly concurrency?: number;
  /** Whether it numbers a text file's rows in order, and takes a batch's `stretch`. Splits need both. */
  readonly readsStretches?: boolean;
}
