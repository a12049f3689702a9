import { at, LakeskipError } from '../../base/errors.ts';
import { blamedPath, causeOf, isOutOfRoom } from '../../duckdb/failures.ts';
import type { LakeFile } from '../../lake/listing/listing.ts';

/** A data file that cannot be read as its source says. */
export interface Fault {
  readonly file: LakeFile;
  /** DuckDB's message. */
  readonly message: string;
  readonly cause?: unknown;
}

/** By key, the files that a run of upkeep goes on without. One that has no fault has changed since it was listed. */
export type LeftOut = Map<string, Fault | undefined>;

export function faultsIn(leftOut: LeftOut): Fault[] {
  return [...leftOut.values()].filter((fault) => fault !== undefined);
}

export function faultOf(file: LakeFile, cause: unknown): Fault {
  return { file, message: causeOf(cause).trim(), cause };
}

export function describeFault({ file, message }: Fault): string {
  return `cannot read ${file.path}: ${message}`;
}

/** Names the first file, and counts the others. */
export class UnreadableFiles extends LakeskipError {
  readonly faults: readonly Fault[];

  constructor(faults: readonly Fault[]) {
    const first = at(faults, 0);
    const more = faults.length > 1 ? `\n${faults.length - 1} more of the files cannot be read either.` : '';
    super('unreadable-data', describeFault(first) + more, { cause: first.cause });
    // They hold whole listings' entries, which would swamp a logged error.
    this.faults = faults;
    Object.defineProperty(this, 'faults', { enumerable: false });
  }
}

/** The files that make `read` fail. DuckDB's message does not always name one, so they are halved until one is left. */
export async function findUnreadable(
  files: readonly LakeFile[],
  read: (some: readonly LakeFile[]) => Promise<unknown>,
  signal: AbortSignal | undefined,
): Promise<Fault[]> {
  if (files.length === 0) return [];
  try {
    await read(files);
    return [];
  } catch (error) {
    signal?.throwIfAborted();
    if (isOutOfRoom(error)) throw error;
    if (files.length === 1) return [faultOf(at(files, 0), error)];
    const blamed = blamedPath(
      error,
      files.map(({ path }) => path),
    );
    // A file that is named is tried alone. The rest are halved all the same, since many of them may be bad.
    const rest = files.filter(({ path }) => path !== blamed);
    const half = rest.length >> 1;
    const faults: Fault[] = [];
    for (const some of [files.filter(({ path }) => path === blamed).slice(0, 1), rest.slice(0, half), rest.slice(half)])
      faults.push(...(await findUnreadable(some, read, signal)));
    return faults;
  }
}

/** A scan that failed, and the files that were still to be read. */
interface FailedScan {
  /** The files that stand before the others in every list, so that those are read as the whole lake is. */
  readonly lead: readonly LakeFile[];
  readonly paths: readonly string[];
  /** The scan's own files, and those of the scans that would have followed. */
  readonly rest: readonly LakeFile[];
}

/** A bad file in the lead makes every scan fail, so it alone is blamed, although the first error may be another file's. */
export async function faultsBehind(
  error: unknown,
  { lead, paths, rest }: FailedScan,
  read: (some: readonly LakeFile[]) => Promise<unknown>,
  signal: AbortSignal | undefined,
): Promise<Fault[]> {
  const leaderFault = (cause: unknown): Fault | undefined => {
    const blamed = blamedPath(cause, [...lead.map(({ path }) => path), ...paths]);
    const leader = lead.find(({ path }) => path === blamed);
    return leader && faultOf(leader, cause);
  };
  const found = leaderFault(error) ? [] : await findUnreadable(rest, read, signal);
  const ofLeader = [error, ...found.map(({ cause }) => cause)].map(leaderFault).find(Boolean);
  return ofLeader ? [ofLeader] : found;
}
