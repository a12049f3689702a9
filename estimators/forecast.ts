import { occupiedBins } from './bins.ts';
import { mostPieces } from './cost.ts';
import type { Feedback } from './feedback.ts';
import { jointShare, type Marginal } from './joint.ts';

/** Files that share one numbering: a segment's, or those that no segment covers. */
export interface GroupStats {
  readonly files: number;
  readonly rows: number;
  /** Row groups or splits that can be skipped one by one. Equal to `files` where files are read whole. */
  readonly rowGroups: number;
  readonly hasSplits?: boolean;
  readonly openCost: number;
  /** Of an average file. */
  readonly readCost: number;
}

/** What one coverage plan is expected to leave of one group. */
export interface Selection {
  readonly files: number;
  /** Present if the plan knows rows, and not only files. */
  readonly rows?: Marginal | undefined;
  /** Names the column, for feedback. */
  readonly column?: string | undefined;
  /** Of reading something else in place of all the group's files, if the plan offers that. */
  readonly substituteCost?: number | undefined;
}

/** What is left of a group, expected or found. */
export interface Remainder {
  readonly files: number;
  readonly rows?: number | undefined;
  readonly substituteCost?: number | undefined;
}

/**
 * No statistic tells whether rows lie side by side within a text file, as a range of times does in a log. Taken as
 * scattered, a few thousand would be in every split, and no lookup would ever be tried. So this share of them is taken
 * to lie together, which is also the most of the scan's time that a lookup in vain can cost.
 */
const SHARE_TOGETHER = 0.1;

function touchedBy(rows: number, bins: number, group: GroupStats): number {
  const scattered = occupiedBins(rows, bins);
  if (!group.hasSplits || group.rows === 0) return scattered;
  const together = Math.min(scattered, (rows * group.rowGroups) / group.rows);
  return scattered - SHARE_TOGETHER * (scattered - together);
}

export function scanCost(group: GroupStats, { files, rows, substituteCost }: Remainder): number {
  const groupsPerFile = group.files > 0 ? group.rowGroups / group.files : 1;
  const readsWholeFiles = rows === undefined || files > mostPieces(group);
  const touched = readsWholeFiles
    ? files * groupsPerFile
    : Math.max(files, touchedBy(rows, files * groupsPerFile, group));
  return Math.min(substituteCost ?? Infinity, files * group.openCost + (touched / groupsPerFile) * group.readCost);
}

const MAX_CLOSED = 4;

/** Forecasts what intersections of plans leave of one group. Adding or narrowing a plan never raises a forecast. */
export class GroupForecast {
  readonly #group: GroupStats;
  readonly #selections: readonly (Selection | undefined)[];
  readonly #feedback: Feedback;
  readonly #shares = new Map<string, number>();

  /** `selections` is by plan; a plan that knows nothing of this group has none. */
  constructor(group: GroupStats, selections: readonly (Selection | undefined)[], feedback: Feedback) {
    this.#group = group;
    this.#selections = selections;
    this.#feedback = feedback;
  }

  /** What `next` should leave, given that `done` really left `found`. */
  after(next: readonly number[], done: readonly number[], found: Remainder): Remainder {
    const selections = next.flatMap((plan) => this.#selections[plan] ?? []);
    const total = this.#group.files;
    if (selections.length === 0 || total === 0) return found;
    const substituteCost = Math.min(...[found, ...selections].map((some) => some.substituteCost ?? Infinity));
    const byRows = selections.filter(({ rows }) => rows);
    const fileShare = selections.reduce((share, { files, rows }) => (rows ? share : (share * files) / total), 1);
    const files = found.files * fileShare;
    if (byRows.length === 0)
      return { files, rows: found.rows === undefined ? undefined : found.rows * fileShare, substituteCost };

    const before = this.#share(done);
    const start = found.rows ?? (this.#group.rows * found.files) / total;
    const rows =
      before > 0 ? (start * fileShare * this.#share([...done, ...next])) / (found.rows === undefined ? 1 : before) : 0;
    const fewest = Math.min(...byRows.map((selection) => selection.files));
    const alone = found.rows === undefined ? (files * fewest) / total : Math.min(files, fewest);
    // Rows that were already placed in files are thinned, not thrown again.
    const placed = found.rows
      ? files * -Math.expm1((found.rows / found.files) * Math.log1p(-Math.min(1, rows / (found.rows * fileShare || 1))))
      : occupiedBins(rows, files);
    return { files: Math.min(alone, placed || 0), rows, substituteCost };
  }

  /** The name under which feedback on these plans is kept, if several of them know rows. */
  feedbackKey(plans: readonly number[]): string | undefined {
    const columns = plans.flatMap((plan) =>
      this.#selections[plan]?.rows ? [this.#selections[plan]?.column ?? '?'] : [],
    );
    return columns.length > 1 ? columns.sort().join('\0') : undefined;
  }

  #share(plans: readonly number[]): number {
    const own = plans.filter((plan) => this.#selections[plan]?.rows).sort((a, b) => a - b);
    const key = own.join();
    let share = this.#shares.get(key);
    if (share === undefined) {
      const marginals = own.flatMap((plan) => this.#selections[plan]?.rows ?? []);
      const feedbackKey = this.feedbackKey(own);
      const raw = jointShare(marginals) * (feedbackKey ? this.#feedback.factor(feedbackKey) : 1);
      const wider =
        own.length > MAX_CLOSED ? [own.slice(0, -1)] : own.map((left) => own.filter((plan) => plan !== left));
      share = Math.min(raw, ...wider.map((subset) => this.#share(subset)));
      this.#shares.set(key, share);
    }
    return share;
  }
}
