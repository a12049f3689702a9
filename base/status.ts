export interface Progress {
  readonly phase: 'profile' | 'index' | 'merge' | 'materialize';
  /** Files done and in all, within the phase. Work on a batch of files counts in fractions. */
  readonly done: number;
  readonly total: number;
}

export interface Removed {
  readonly removedFiles: number;
  readonly removedBytes: number;
}
