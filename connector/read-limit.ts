import { sum } from '../base/collections.ts';
import { LakeskipError } from '../base/errors.ts';
import { Refusal } from '../base/reasons.ts';
import { count, oneLine, plural } from '../display/format.ts';
import { causeOf, failedBeforeExecution, withoutExcerpt } from '../duckdb/failures.ts';
import { countFiles, keptFilesOf, type ScanCount, underPlan } from '../query/file-count.ts';
import { planStatement, type StatementPlan } from '../query/plan-statement.ts';
import type { Request } from '../query/request.ts';
import type { ReadLimit } from './options.ts';
import type { Runtime } from './runtime.ts';

type LimitedRequest = Request & { readonly runtime: Runtime };

/** For each plan that is within the limit while its original text is not, the error to give instead of running that. */
const bans = new WeakMap<StatementPlan, (failure: unknown) => LakeskipError>();

/** Plans a statement that is about to run. Under `readLimit`, it throws unless the plan is known to keep to that. */
export function planWithinLimit(sql: string, request: LimitedRequest): Promise<StatementPlan> {
  const { readLimit } = request.runtime.options;
  return readLimit ? planLimited(sql, request, readLimit) : planStatement(sql, request);
}

async function planLimited(sql: string, request: LimitedRequest, limit: ReadLimit): Promise<StatementPlan> {
  const { runtime } = request;
  const written = await countOrRefuse(sql, request);
  const allowedFiles = allowanceOf(written, limit);
  if (keptFilesOf(written) <= allowedFiles) return planStatement(sql, request);

  const { strategy } = runtime.options;
  const unindexed = written.filter(({ isIndexed }) => !isIndexed);
  let best = written;
  // `balanced` leaves out the lookups that save no time, as on a small lake. They are better than failing.
  const attempts = strategy === 'balanced' ? [strategy, 'tightest' as const] : [strategy];
  for (const attempt of keptFilesOf(unindexed) > allowedFiles ? [] : attempts) {
    const options = { ...runtime.options, strategy: attempt };
    const plan = await planStatement(sql, { ...request, allowedFiles, runtime: { ...runtime, options } });
    best = underPlan(written, plan.rewritten === undefined ? undefined : plan.keptPaths);
    if (keptFilesOf(best) <= allowedFiles) {
      bans.set(plan, (cause) => {
        const failed = `The statement failed on the files that were kept (${causeOf(cause)}).`;
        return refusal(runtime, `${failed} As written, it ${excessOf(written, allowedFiles)}`, cause);
      });
      return plan;
    }
    await plan.isolation?.abandon();
  }
  const hint = strategy === 'off' ? "The strategy is 'off'." : '`explain` says why files are kept.';
  throw refusal(runtime, `The statement ${excessOf(best, allowedFiles)} ${hint}`);
}

/** To be called before the original text runs in place of a rewritten one that has failed. */
export function requireOriginalWithinLimit(plan: StatementPlan, failure: unknown): void {
  const ban = bans.get(plan);
  if (ban) throw failedBeforeExecution(failure) ? withoutExcerpt(failure) : ban(failure);
}

/** The error for a statement whose files are not known. */
export function uncounted(runtime: Runtime, why: string, cause?: unknown): LakeskipError {
  return refusal(runtime, `The statement's files cannot be counted, so readLimit does not let it run: ${why}`, cause);
}

async function countOrRefuse(sql: string, request: LimitedRequest): Promise<ScanCount[]> {
  const { runtime, signal } = request;
  if (sql === '') throw uncounted(runtime, 'it has no text of its own.');
  try {
    return await countFiles(sql, request);
  } catch (error) {
    signal.throwIfAborted();
    // Text that does not parse deserves DuckDB's own message.
    if (error instanceof Refusal) await runtime.engine.borrow((connection) => connection.extractStatements(sql));
    throw uncounted(runtime, causeOf(error), error);
  }
}

/** A scan of one file is no lake, and could never keep to a share, so it counts only towards `files`. */
function allowanceOf(scans: readonly ScanCount[], { files = Number.POSITIVE_INFINITY, share = 1 }: ReadLimit): number {
  const single = sum(scans, ({ totalFiles }) => Number(totalFiles === 1));
  const inLakes = sum(scans, ({ totalFiles }) => totalFiles) - single;
  // In floating point, 0.29 × 100 is just under 29.
  return Math.min(files, single + Math.floor(share * inLakes + 1e-9));
}

function excessOf(scans: readonly ScanCount[], allowedFiles: number): string {
  const total = sum(scans, ({ totalFiles }) => totalFiles);
  const [largest] = scans.toSorted((a, b) => b.keptFiles - a.keptFiles);
  const where = largest && `${oneLine(largest.source, 200)}${largest.isIndexed ? '' : ', which has no usable index'}`;
  const amount = `${count(keptFilesOf(scans))} of ${plural(total, 'file')}`;
  return `would read ${amount}, and readLimit allows ${count(allowedFiles)}. Its largest scan is ${where}.`;
}

function refusal({ counts }: Runtime, message: string, cause?: unknown): LakeskipError {
  counts.noteRefusal();
  return new LakeskipError('read-limit', message, cause === undefined ? undefined : { cause });
}
