import { options, wantsContender } from './options.mjs';

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export async function timed(work) {
  const start = performance.now();
  const value = await work();
  return { ms: performance.now() - start, value };
}

/** For a contender that takes seconds: few runs, and no untimed one, since its start-up cost is lost in them. */
export function slow(run, runs = 3) {
  return { run, runs, warm: false };
}

/**
 * Times contenders in interleaved rounds, and returns each one's median in milliseconds by name.
 *
 * A contender is `(round) => answer`, or `{ run, runs, warm }`. Round 0 is an untimed warm-up, and `rounds` timed
 * ones follow; a contender with fewer `runs` has them spread evenly. All answers of one round must be equal.
 * `--contenders` goes by the first word of a name.
 */
export async function race(contenders, { rounds = 15 } = {}) {
  const last = Math.min(rounds, options.runs ?? rounds);
  const entries = Object.entries(contenders)
    .filter(([name, contender]) => contender && wantsContender(name.split(' ')[0]))
    .map(([name, contender]) => ({
      name,
      runs: last,
      warm: true,
      times: [],
      ...(typeof contender === 'function' ? { run: contender } : contender),
    }));
  for (let round = 0; round <= last; round++) {
    const due = entries.filter(({ runs, warm, times }) => (round === 0 ? warm : times.length * last < round * runs));
    // The order turns, so that no contender always follows the same one.
    const turned = due.map((_, place) => due[(place + round) % due.length]);
    let first;
    for (const { name, run, times } of turned) {
      const { ms, value } = await timed(() => run(round));
      if (round > 0) times.push(ms);
      first ??= { name, value };
      checkAnswer(value, first.value, `${name} against ${first.name} in round ${round}`);
    }
  }
  return Object.fromEntries(entries.map(({ name, times }) => [name, median(times)]));
}

/** A wrong answer ends the section: its timings would mean nothing. */
export function checkAnswer(actual, expected, context) {
  const [got, wanted] = [actual, expected].map((value) => (typeof value === 'string' ? value : JSON.stringify(value)));
  if (got !== wanted) throw new Error(`answers differ, ${context}: ${got?.slice(0, 300)} and ${wanted?.slice(0, 300)}`);
}
