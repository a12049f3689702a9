import { at } from '../../base/errors.ts';
import type { FileGroup } from './assignment.ts';

/** The row ids from `start` up to but not including `stop`. */
export interface IdSpan {
  readonly start: number;
  readonly stop: number;
}

/** Reading parts for more spans than this would take a longer statement than it is worth. */
export const MAX_SPANS = 2_000;

export function rowCountOf({ rowStarts }: FileGroup): number {
  return at(rowStarts, rowStarts.length - 1);
}

/** The ids of the rows that a segment still answers for, in ascending order. */
export function liveSpans({ positions, rowStarts }: FileGroup): IdSpan[] {
  const spans: { start: number; stop: number }[] = [];
  for (const [file, found] of positions.entries()) {
    if (found.length === 0) continue;
    const [start, stop, last] = [at(rowStarts, file), at(rowStarts, file + 1), spans.at(-1)];
    if (last?.stop === start) last.stop = stop;
    else spans.push({ start, stop });
  }
  return spans;
}

/** SQL for a value that depends on the span that holds the id `r`. It is a binary search, so it takes few steps for many spans. */
export function bySpan<S extends Pick<IdSpan, 'start'>>(ascending: readonly S[], sqlOf: (span: S) => string): string {
  const steps = ascending
    .map((span) => ({ start: span.start, sql: sqlOf(span) }))
    .filter(({ sql }, place, all) => sql !== all[place - 1]?.sql);
  const search = (from: number, to: number): string => {
    if (to - from === 1) return at(steps, from).sql;
    const middle = (from + to) >> 1;
    return `CASE WHEN r < ${at(steps, middle).start} THEN ${search(from, middle)} ELSE ${search(middle, to)} END`;
  };
  return search(0, steps.length);
}

/** SQL for whether the id `r` lies in one of the spans. Nothing if all of a segment's `rows` do. */
export function spanFilter(ascending: readonly IdSpan[], rows: number): string | undefined {
  const steps: { start: number; isIn: boolean }[] = [];
  let next = 0;
  for (const { start, stop } of ascending) {
    if (start > next) steps.push({ start: next, isIn: false });
    steps.push({ start, isIn: true });
    next = stop;
  }
  if (next < rows) steps.push({ start: next, isIn: false });
  return steps.every(({ isIn }) => isIn) ? undefined : bySpan(steps, ({ isIn }) => String(isIn));
}
