/** The sizes of what a build makes. Tests and the benchmark lower them, to get the shape of a huge index from a small lake. */
export interface Limits {
  /** A segment is staged and sorted in memory, so this bounds a build's memory whatever the lake's size. */
  readonly segmentRows: number;
  /** A merge sorts about this many entries at a time. */
  readonly sliceEntries: number;
  /** The most segments in one merge. Each slice opens a part of every one, so more would mean reading mostly other slices' keys. */
  readonly mergedSegments: number;
  /** A lookup verifies all of a part's bytes, but decodes only some of its row groups. It is a power of two. */
  readonly partEntries: number;
  /** A root that would have more buckets than this gets a second level, of pages. */
  readonly rootBuckets: number;
  readonly pageParts: number;
  /** Hashes are made wide enough for at least this many rows. */
  readonly lakeRows: number;
  /** A large CSV or JSON Lines file is cut into splits of about this size. With 0, none is. */
  readonly splitBytes: number;
}

export const LIMITS: Limits = {
  segmentRows: 8_000_000,
  sliceEntries: 4_000_000,
  mergedSegments: 64,
  partEntries: 131_072,
  rootBuckets: 4_096,
  pageParts: 128,
  lakeRows: 0,
  splitBytes: 2 ** 20,
};
