import fs from 'node:fs';
import { messageOf } from '../../base/errors.ts';
import { giveWay } from '../../base/turns.ts';

// These read local files past DuckDB, so their callers follow the rules of `side-read.ts`.

/** From the first offset up to but not including the second. */
export type ByteRange = readonly [start: number, end: number];

const READ_AT_ONCE = 2 ** 20;

/** The file cannot be opened, or it ends before a range does. Usually it has changed since it was listed. */
export class FileOutOfReach extends Error {}

function openForReading(path: string): number {
  try {
    // Without this flag, a pipe that has taken the file's place would block the whole process.
    return fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
  } catch (cause) {
    throw new FileOutOfReach(messageOf(cause), { cause });
  }
}

/**
 * Hands over the bytes of some ranges in order. They hold only until `use` returns. Short blocking reads into one buffer
 * take half the processor time of the thread pool's.
 */
export async function readRanges(
  path: string,
  ranges: readonly ByteRange[],
  use: (bytes: Buffer) => void,
  signal?: AbortSignal,
): Promise<void> {
  const buffer = Buffer.allocUnsafeSlow(READ_AT_ONCE);
  const descriptor = openForReading(path);
  try {
    for (const [start, end] of ranges) {
      for (let offset = start; offset < end; ) {
        signal?.throwIfAborted();
        const read = fs.readSync(descriptor, buffer, 0, Math.min(buffer.length, end - offset), offset);
        if (read === 0) throw new FileOutOfReach(`${path} ends before byte ${end}`);
        use(buffer.subarray(0, read));
        offset += read;
        await giveWay();
      }
    }
  } finally {
    fs.closeSync(descriptor);
  }
}

/** Writes the ranges, one after the other, to a new file that only its owner may read. */
export async function copyRanges(
  path: string,
  ranges: readonly ByteRange[],
  target: string,
  signal?: AbortSignal,
): Promise<void> {
  const descriptor = fs.openSync(target, 'wx', 0o600);
  try {
    await readRanges(path, ranges, (bytes) => fs.writeFileSync(descriptor, bytes), signal);
  } finally {
    fs.closeSync(descriptor);
  }
}

/** The operating system has refused a call, as when a disk is full or a file may not be read. */
export function isSystemFailure(error: unknown): boolean {
  return error instanceof FileOutOfReach || (typeof error === 'object' && error !== null && 'syscall' in error);
}
