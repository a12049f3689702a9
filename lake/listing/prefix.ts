import { createHash, type Hash } from 'node:crypto';
import { readRanges } from '../stores/byte-ranges.ts';
import { type LakeFile, unsettledFor } from './listing.ts';

/** By length, the hash of a file's first bytes. A listed file stands for one identity, so these last until it changes. */
const hashes = new WeakMap<LakeFile, Map<number, Hash>>();

export function isPrefixKnown(file: LakeFile, length: number): boolean {
  return hashes.get(file)?.has(length) === true;
}

/** The checksum of a local file's first bytes. It goes on from a shorter prefix that it knows. This is a side read. */
export async function prefixChecksum(file: LakeFile, length: number, signal?: AbortSignal): Promise<string> {
  const known = hashes.get(file) ?? new Map<number, Hash>();
  const from = Math.max(0, ...[...known.keys()].filter((other) => other <= length));
  const hash = known.get(from)?.copy() ?? createHash('sha256');
  const isSettled = unsettledFor(file, Date.now()) === 0;
  if (from < length) await readRanges(file.key, [[from, length]], (bytes) => hash.update(bytes), signal);
  if (isSettled) hashes.set(file, known.set(length, hash.copy()));
  return hash.digest().toString('hex', 0, 16);
}
