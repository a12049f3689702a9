import { createHash } from 'node:crypto';

/** A stream of choices that depends only on its labels, so that any one round can be played again alone. */
export function randomOf(...labels) {
  const digest = createHash('sha256').update(labels.join('/')).digest();
  let [a, b, c, d] = [0, 4, 8, 12].map((offset) => digest.readInt32LE(offset));
  // Chris Doty-Humphrey's Small Fast Counting generator.
  const fraction = () => {
    const sum = (a + b + d++) | 0;
    [a, b, c] = [b ^ (b >>> 9), (c + (c << 3)) | 0, (((c << 21) | (c >>> 11)) + sum) | 0];
    return (sum >>> 0) / 2 ** 32;
  };
  const int = (low, high) => low + Math.floor(fraction() * (high - low + 1));
  const pick = (items) => items[int(0, items.length - 1)];
  return {
    /** A stream of its own, whose choices leave this one's as they were. */
    fork: (label) => randomOf(...labels, label),
    fraction,
    int,
    pick,
    chance: (share) => fraction() < share,
    /** Calls one of some functions. */
    oneOf: (...makers) => pick(makers)(),
    /** One of the keys of an object of weights. */
    weighted: (weights) => pick(Object.entries(weights).flatMap(([key, weight]) => Array(weight).fill(key))),
    times: (low, high, make) => Array.from({ length: int(low, high) }, (_, index) => make(index)),
    shuffled: (items) =>
      items
        .map((item) => [fraction(), item])
        .sort(([x], [y]) => x - y)
        .map(([, item]) => item),
  };
}
