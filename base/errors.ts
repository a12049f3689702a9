/** What the caller can do about an error: mend the call, the data, the storage or the installation, or read less. */
export type ErrorCode = 'bad-input' | 'unreadable-data' | 'storage' | 'missing-dependency' | 'read-limit';

export class LakeskipError extends Error {
  override readonly name = 'LakeskipError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}

/** DuckDB's errors are not always `instanceof Error`, so this goes by shape. */
export function messageOf(error: unknown): string {
  return typeof error === 'object' && error !== null && 'message' in error ? String(error.message) : String(error);
}

/** Reads an element that an invariant says is there. */
export function at<T>(items: ArrayLike<T>, index: number): T {
  const item = items[index];
  if (item === undefined) throw new RangeError(`no element ${index} among ${items.length}`);
  return item;
}
