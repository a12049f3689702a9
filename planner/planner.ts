import type { Bitmaps } from '../base/bitmap.ts';
import { sum } from '../base/collections.ts';
import { at } from '../base/errors.ts';
import { giveWay } from '../base/turns.ts';
import { type EarlyStop, shareRead, stoppedCost } from '../estimators/early-stop.ts';
import type { Feedback } from '../estimators/feedback.ts';
import { GroupForecast, type Remainder, scanCost } from '../estimators/forecast.ts';
import { type Coverage, type Covered, filesOf, forEachFile, intersect } from './coverage.ts';
import type { CoveragePlan, Group } from './plan.ts';
import { cheapestSubset } from './search.ts';

export interface PlanOptions {
  readonly strategy: 'balanced' | 'tightest';
  readonly feedback: Feedback;
  readonly bitmaps: Bitmaps;
  readonly signal: AbortSignal;
  /** What skipping costs beyond the lookups, such as checking every file's identity. */
  readonly overhead: number;
  readonly earlyStop?: EarlyStop | undefined;
  /** The plans whose files plain DuckDB drops by itself, after it has taken `cost` to list them all. */
  readonly native?: { readonly plans: readonly CoveragePlan[]; readonly cost: number } | undefined;
  /** What earlier planning has already ruled out. */
  readonly start?: Coverage | undefined;
  /** Called once it is clear that some lookup will run. */
  onFirstLookup(): void;
}

export interface Step {
  readonly plan: CoveragePlan;
  readonly estimatedFiles: number;
  readonly actualFiles: number;
  readonly ms: number;
  /** A lookup that fails says nothing, and rules nothing out. */
  readonly error?: unknown;
}

export interface CoverageSearch {
  readonly coverage: Coverage;
  readonly steps: readonly Step[];
  /** The forecast for the plans that ran, made without their results. */
  readonly estimatedFiles: number;
  /** The files that are left, and the expected time to scan them. */
  readonly files: number;
  readonly scanCost: number;
}

/** Forecasts err, so lookups must promise at least this much more than they cost. */
const CAUTION = 1.25;
const MAX_CANDIDATES = 32;

/** Runs the plans that are worth their cost, choosing again after each with what it really left. */
export async function findCoverage(
  groups: readonly Group[],
  plans: readonly CoveragePlan[],
  options: PlanOptions,
): Promise<CoverageSearch> {
  const forecasts = groups.map(
    (group, index) =>
      new GroupForecast(
        group,
        plans.map(({ selections }) => selections[index]),
        options.feedback,
      ),
  );
  let coverage: Coverage = options.start ?? groups.map(() => ({}));
  const whole = remaindersOf(coverage, groups);
  const fromStart = (chosen: readonly number[]): Remainder[] =>
    forecasts.map((forecast, index) => forecast.after(chosen, [], at(whole, index)));
  const filesIn = (remainders: readonly Remainder[]): number => sum(remainders, ({ files }) => files);

  let found = whole;
  const done: number[] = [];
  const steps: Step[] = [];
  const expect = (next: readonly number[]): Remainder[] =>
    forecasts.map((forecast, index) => forecast.after(next, done, at(found, index)));
  const share = options.earlyStop ? shareRead(options.earlyStop, fromStart([...plans.keys()])) : 1;
  const scanAfter = (next: readonly number[]): number =>
    sum(expect(next).entries(), ([index, remainder]) =>
      stoppedCost(scanCost(at(groups, index), remainder), remainder.files, share),
    );
  const { native } = options;
  const asWritten = native && native.cost + scanAfter(native.plans.map((plan) => plans.indexOf(plan)));
  const total = (next: readonly number[]): number => {
    const lookups = CAUTION * sum(next, (plan) => at(plans, plan).cost);
    if (steps.length > 0) return lookups + scanAfter(next);
    return next.length > 0 ? lookups + options.overhead + scanAfter(next) : (asWritten ?? scanAfter(next));
  };

  await giveWay();
  const alone = plans.map((_, plan) => total([plan]));
  let waiting = [...plans.keys()].sort((a, b) => at(alone, a) - at(alone, b));
  while (waiting.length > 0 && filesIn(found) > 0) {
    await giveWay();
    const chosen = options.strategy === 'tightest' ? waiting : cheapestSubset(waiting.slice(0, MAX_CANDIDATES), total);
    if (chosen.length === 0) break;
    // The cheapest goes first: it tells most about the rest for its price.
    const next = chosen.reduce((best, plan) => (at(plans, plan).cost < at(plans, best).cost ? plan : best));
    waiting = waiting.filter((plan) => plan !== next);
    if (steps.length === 0) options.onFirstLookup();
    const plan = at(plans, next);
    const started = performance.now();
    let error: unknown;
    try {
      coverage = intersect(coverage, await plan.run(options.bitmaps, coverage), options.bitmaps);
      await giveWay();
      found = remaindersOf(coverage, groups);
      done.push(next);
    } catch (failure) {
      options.signal.throwIfAborted();
      error = failure;
    }
    steps.push({
      plan,
      estimatedFiles: filesIn(fromStart(done)),
      actualFiles: filesIn(found),
      ms: performance.now() - started,
      error,
    });
  }

  const expected = fromStart(done);
  const key = forecasts.map((forecast) => forecast.feedbackKey(done)).find(Boolean);
  if (key && !options.start)
    options.feedback.record(
      key,
      sum(expected, ({ rows }) => rows ?? 0),
      sum(found, ({ rows }) => rows ?? 0),
    );
  return { coverage, steps, estimatedFiles: filesIn(expected), files: filesIn(found), scanCost: total([]) };
}

/** What a coverage leaves of each group. */
export function remaindersOf(coverage: Coverage, groups: readonly Group[]): Remainder[] {
  return coverage.map((covered, index) => measure(covered, at(groups, index)));
}

function measure(covered: Covered, group: Group): Remainder {
  const substituteCost = covered.substitute?.cost;
  if (!covered.rows) {
    const files = filesOf(covered, group);
    return { files: files ? sum(files, (file) => group.timesListed(file)) : group.files, substituteCost };
  }
  let files = 0;
  let rows = 0;
  forEachFile(covered, group, (file, _, from, to) => {
    const times = group.timesListed(file);
    files += times;
    rows += times * (to - from);
  });
  return { files, rows, substituteCost };
}
