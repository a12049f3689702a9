import { groupBy, sum, toRuns } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import { pathList } from '../../base/quote.ts';
import { uniqueName } from '../../lake/stores/sealed.ts';
import { KINDS } from '../kinds/index.ts';
import type { FileGroup } from '../lookup/assignment.ts';
import type { Segment } from '../storage/catalog.ts';
import type { Descriptor, FileTable, StoredIndex } from '../storage/format.ts';
import { fitsOneSegment, rowLimit } from './batches.ts';
import type { Job } from './job.ts';
import { packIndex } from './pack.ts';
import { rowStartsOf } from './scan.ts';

export type SegmentGroup = FileGroup & { readonly segment: Segment };

/** A segment absorbs the smaller ones once it is less than this many times their size, so few sizes exist at a time. */
const SIZE_RATIO = 6;
/** Below this, merging takes no longer than a build's fixed costs. */
const TINY_ROWS = 30_000;
const MAX_DEAD_SHARE = 0.3;

/** Which segments to rewrite as one: small ones, and one that is mostly about files that are gone. */
export function planMerges(groups: readonly SegmentGroup[]): SegmentGroup[][] {
  const shapeOf = ({ segment: { indexes, engine, sample, physicalRows, schemas } }: SegmentGroup): string =>
    JSON.stringify([
      engine,
      sample,
      physicalRows,
      sample && schemas,
      indexes.map(({ root: _root, parts: _parts, ...index }) => index),
    ]);
  return [...groupBy(groups, shapeOf).values()].flatMap((family) => {
    const limit = rowLimit(at(family, 0).segment.indexes);
    const bins: SegmentGroup[][] = [];
    for (const group of family.toSorted((a, b) => a.rows - b.rows)) {
      const bin = bins.at(-1) ?? [];
      const [rows, files] = [sum(bin, (member) => member.rows), sum(bin, (member) => member.files)];
      const isNear = group.rows <= Math.max(TINY_ROWS, SIZE_RATIO * rows);
      if (bin.length > 0 && isNear && fitsOneSegment(files + group.files, rows + group.rows, limit)) bin.push(group);
      else bins.push([group]);
    }
    const isWasteful = ({ rows, rowStarts }: SegmentGroup): boolean =>
      rows < (1 - MAX_DEAD_SHARE) * at(rowStarts, rowStarts.length - 1);
    return bins
      .filter((bin) => bin.length > 1 || bin.some(isWasteful))
      .map((bin) => bin.toSorted((a, b) => (a.segment.id < b.segment.id ? -1 : 1)));
  });
}

/** One segment with the live files of several, made from their parts alone: no data file is read. */
export async function mergeSegments(groups: readonly SegmentGroup[], id: string, job: Job): Promise<Descriptor> {
  const live = groups.map(({ positions }) => [...positions.keys()].filter((file) => at(positions, file).length > 0));
  const schemas = [
    ...new Set(groups.flatMap(({ segment }) => segment.schemas.map((schema) => JSON.stringify(schema)))),
  ];
  const gather = <T>(of: (segment: Segment, file: number) => T): T[] =>
    groups.flatMap(({ segment }, member) => at(live, member).map((file) => of(segment, file)));
  const column = <Name extends keyof FileTable>(name: Name): FileTable[Name] =>
    gather(({ files }, file) => files[name][file]) as FileTable[Name];
  const renumbered = new Map(
    groups.map(({ segment }) => [segment, segment.schemas.map((schema) => schemas.indexOf(JSON.stringify(schema)))]),
  );
  const files: FileTable = {
    ...{
      path: column('path'),
      size: column('size'),
      modified: column('modified'),
      changed: column('changed'),
      inode: column('inode'),
    },
    ...{ checksum: column('checksum'), rows: column('rows'), rowGroups: column('rowGroups'), alike: column('alike') },
    schema: gather((segment, file) => at(renumbered.get(segment) ?? [], at(segment.files.schema, file))),
  };
  const rowStarts = rowStartsOf(files.rows);
  const firstFiles = rowStartsOf(live.map(({ length }) => length));
  const model = at(groups, 0).segment;

  const entriesOf = async (member: number, number: number): Promise<string[]> => {
    const { segment, rowStarts: before } = at(groups, member);
    const { kind, parts } = at(segment.indexes, number);
    const { entry } = KINDS[kind];
    const paths: string[] = [];
    for (const part of parts) paths.push(await job.blobs.open(segment.home, part));
    // Each run of live files keeps its ids in one stretch, which moves as a whole.
    let next = at(firstFiles, member);
    const stretches = toRuns(at(live, member)).map(([first, count]) => {
      next += count;
      return entry === 'row'
        ? [at(before, first), at(before, first + count), at(rowStarts, next - count) - at(before, first)]
        : [first, first + count, next - count - first];
    });
    const [end, tail] =
      entry === 'run'
        ? ['r + w', ', least(r + w, stop) - greatest(r, start) AS w']
        : ['r + 1', entry === 'range' ? ', w' : ''];
    const moved = `(VALUES ${stretches.map((stretch) => `(${stretch.join(', ')})`).join(', ')}) stretches(start, stop, shift)`;
    const select = `SELECT v, greatest(r, start) + shift AS r${tail} FROM read_parquet(${pathList(paths)}, hive_partitioning = false) JOIN ${moved} ON ${end} > start AND r < stop`;
    return paths.length > 0 ? [select] : [];
  };

  const indexes = await job.engine.scratch(
    async (connection) => {
      const packed: StoredIndex[] = [];
      for (const [number, { root: _root, parts: _parts, ...index }] of model.indexes.entries()) {
        const selects: string[] = [];
        for (const member of groups.keys()) selects.push(...(await entriesOf(member, number)));
        const entries = selects.join(' UNION ALL ') || 'SELECT NULL AS v, NULL AS r, NULL AS w WHERE false';
        packed.push(
          await packIndex(
            connection,
            entries,
            { stem: `${id}/${number}`, index, files: files.path.length, rows: at(rowStarts, files.path.length) },
            job,
          ),
        );
      }
      return packed;
    },
    { signal: job.signal },
  );
  return {
    ...successorOf(
      groups.map(({ segment }) => segment),
      job,
      id,
    ),
    schemas: schemas.map((text) => JSON.parse(text)),
    files,
    indexes,
    copies: undefined,
  };
}

/** A new descriptor that replaces some segments, and starts as a copy of the first. */
export function successorOf(
  segments: readonly Segment[],
  { definition }: Pick<Job, 'definition'>,
  id = successorName(segments),
): Descriptor {
  const { home: _home, entry: _entry, isExtended: _isExtended, ...descriptor } = at(segments, 0);
  return { ...descriptor, id, definition, replaces: segments.flatMap((segment) => [segment.id, ...segment.replaces]) };
}

/** Later than all that it replaces, whatever this machine's clock says. */
export function successorName(segments: readonly Segment[]): string {
  return uniqueName(
    segments
      .map(({ id }) => id)
      .sort()
      .at(-1),
  );
}
