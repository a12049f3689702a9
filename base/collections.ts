/** Groups items by a key, in order of first appearance. */
export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export function sum<T>(items: Iterable<T>, amount: (item: T) => number): number {
  let total = 0;
  for (const item of items) total += amount(item);
  return total;
}

/** The first index in `[0, length)` where a monotone test holds, or `length`. */
export function firstWhere(length: number, holds: (index: number) => boolean): number {
  let low = 0;
  let high = length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The first place from `from` on with at least this value, or the length. It is the quicker, the nearer that place is. */
export function firstAtLeast(ascending: Uint32Array | Float64Array, value: number, from = 0): number {
  let [low, high] = [from, from];
  for (let step = 1; high < ascending.length && (ascending[high] as number) < value; step *= 2) {
    low = high + 1;
    high += step;
  }
  for (high = Math.min(high, ascending.length); low < high; ) {
    const middle = (low + high) >>> 1;
    if ((ascending[middle] as number) < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Ascending numbers as `[first, count]` runs. */
export function toRuns(ascending: Iterable<number>): [number, number][] {
  const runs: [number, number][] = [];
  for (const value of ascending) {
    const last = runs.at(-1);
    if (last && last[0] + last[1] === value) last[1]++;
    else runs.push([value, 1]);
  }
  return runs;
}

/** The distinct numbers, from the least up. */
export function ascending(numbers: Iterable<number>): number[] {
  return [...new Set(numbers)].sort((a, b) => a - b);
}
