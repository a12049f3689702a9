import { checksum } from '../../lake/stores/sealed.ts';
import type { SparkApplication } from '../application.ts';

const CHECKSUM_LENGTH = checksum('').length;

type Digest = { readonly size: number; readonly checksum: string };

/**
 * Has Spark's workers read the files that match some patterns, and returns a function that gives a file's size and
 * checksum. Spark respells paths, so a file is known by its name and its folder's name alone.
 */
export async function digestFiles(
  spark: SparkApplication,
  patterns: string[],
): Promise<(path: string) => Digest | undefined> {
  const found = await spark.call('digest', { paths: patterns });
  const digests = new Map(
    found.map(([path, size, sha256]) => [tailOf(path), { size, checksum: sha256.slice(0, CHECKSUM_LENGTH) }]),
  );
  return (path) => digests.get(tailOf(path));
}

/** The last folder and the name, which is all of a part's name within `data/`. */
export function tailOf(path: string): string {
  return path.split('/').slice(-2).join('/');
}
