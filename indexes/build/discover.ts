import type { DuckDBConnection } from '@duckdb/node-api';
import { sum } from '../../base/collections.ts';
import { foldName } from '../../base/quote.ts';
import { isStatementFailure } from '../../duckdb/failures.ts';
import { describe, physicalScan } from '../../lake/reading/scans.ts';
import { columnsOf } from '../../sql/data-type.ts';
import { displayField } from '../../sql/print.ts';
import { type Codec, codecFor } from '../keys/codec.ts';
import { MAX_KEPT } from '../kinds/kind.ts';
import { typeAt } from '../lookup/assignment.ts';
import type { IndexedLake } from '../lookup/indexed-lake.ts';
import { blobsOfIndex, type IndexedColumn, sameColumn } from '../storage/format.ts';
import { fillBudget, type Priced } from './budget.ts';
import type { Choice } from './choice.ts';
import { interestIn, WANTED } from './interest.ts';
import { newestOf, takeSample } from './profile.ts';
import { fieldTarget, leafFields, type Target } from './targets.ts';
import { type ColumnProfile, type Option, profileColumn } from './trials.ts';

/** Sizes come from a sample, so some of the budget is held back. */
const BUDGET_MARGIN = 0.95;
const DESCRIPTOR_BYTES_PER_FILE = 150;

/** The index that a column gets if the budget allows. */
interface Wish extends Priced {
  readonly target: Target;
  readonly option: Option;
  /** Whether the user is told how to add it, if it does not fit. */
  readonly isWanted: boolean;
  readonly why: string;
}

export interface Discovery {
  readonly chosen: readonly { readonly target: Target; readonly option: Option }[];
  readonly choices: Choice[];
}

/**
 * Chooses a kind or none for each field, within a budget in bytes. Each kind's `discovery` says where it suits. The
 * columns in `kept` get no further index, and theirs count against the budget. `splits` is from `expectedSplits`.
 */
export async function discover(
  connection: DuckDBConnection,
  lake: IndexedLake,
  budget: number,
  kept: readonly IndexedColumn[],
  splits: number | undefined,
  onStep: (share: number) => void,
): Promise<Discovery> {
  const targets = leafFields(lake.columns).map(fieldTarget);
  const whys = new Map<Target, string>();
  const eligible = targets.flatMap((target) => {
    const codec = codecFor((target.type.element ?? target.type).sql);
    if (lake.derived.has(foldName(target.fields[0]?.path[0] ?? '')))
      whys.set(target, 'it comes from the path, and needs no index');
    else if (!codec) whys.set(target, `${target.type.sql} cannot be indexed`);
    else return [{ target, codec }];
    return [];
  });
  const files = lake.listing.files.length;
  const sample = await takeSample(
    connection,
    lake,
    eligible.map(({ target }) => target),
    splits,
  );
  const keptBytes = new Map(kept.map((index) => [index, storedBytes(index, lake)]));
  const wishes: Wish[] = [];
  for (const [number, { target, codec }] of eligible.entries()) {
    onStep(number / eligible.length);
    const column = await profileColumn(connection, sample, target, codec, splits ?? files);
    const own = kept.filter((index) => index.column === target.column);
    // An interrupted build has stored only some of an index, so the estimate is used where there is one.
    for (const index of own) {
      const option = column.options.find(({ kind }) => kind === index.kind);
      if (option) keptBytes.set(index, option.bytes);
    }
    if (own.length > 0) continue;
    const wish = await wishFor(target, codec, column, splits ? 'splits' : 'files');
    if (typeof wish === 'string') whys.set(target, wish);
    else wishes.push(wish);
  }

  const room = BUDGET_MARGIN * budget - files * DESCRIPTOR_BYTES_PER_FILE - sum(keptBytes.values(), (bytes) => bytes);
  const chosen = fillBudget(wishes, room);
  const left = Math.max(0, room - sum(chosen, ({ bytes }) => bytes));
  const choices = targets.map((target): Choice => {
    const { column } = target;
    const had = kept.find((index) => index.column === column);
    if (had) return { column, kind: had.kind, why: 'it has this index already' };
    const wish = wishes.find((other) => other.target === target);
    if (!wish) return { column, why: whys.get(target) ?? '' };
    const { option, bytes, why, isWanted } = wish;
    if (chosen.includes(wish)) return { column, kind: option.kind, why: `${why} (about ${kilobytes(bytes)})` };
    const lack = `a ${option.kind} index would take about ${kilobytes(bytes)}, and the budget has ${kilobytes(left)} left`;
    return { column, ...(isWanted ? { leftOut: option.kind } : {}), why: lack };
  });
  return { chosen, choices: [...choices, ...(await hiddenFields(connection, lake))] };
}

function kilobytes(bytes: number): string {
  return `${Math.ceil(bytes / 1000).toLocaleString('en')} kB`;
}

function storedBytes(column: IndexedColumn, { groups }: IndexedLake): number {
  const indexes = groups.flatMap(({ segment }) => segment?.indexes.filter((index) => sameColumn(index, column)) ?? []);
  return sum(indexes.flatMap(blobsOfIndex), ({ size }) => size);
}

/** The first kind that bids for a column, or the reason why it gets none. */
async function wishFor(target: Target, codec: Codec, column: ColumnProfile, unit: string): Promise<Wish | string> {
  const { lakeFiles: files } = column;
  const keeps = (share: number): string =>
    `a value is in about ${Math.max(1, Math.round(share * files))} of ${files} ${unit}`;
  for (const option of column.options) {
    const bid = option.rule.bid(option.kept, column);
    if (!bid) continue;
    const isClustered = option.rule.otherFilesKept !== undefined;
    const { weight, sort } = await interestIn(target, codec, column.profile, isClustered);
    if (weight === 0) return `it holds ${sort}, which is seldom looked up whole; a substring index could search it`;
    const isWanted = option.kept <= MAX_KEPT && weight >= WANTED;
    const why = `it holds ${sort}; ${bid.why(keeps(option.kept))}`;
    return { target, option, bytes: option.bytes, worth: weight * bid.gain, isWanted, why };
  }
  return column.distinct > 0
    ? `it has few values, and ${keeps(column.spread)}`
    : 'the sampled files have no values for it';
}

/** The fields that the newest file has and the lake does not, because DuckDB took its columns from the first files. */
async function hiddenFields(
  connection: DuckDBConnection,
  { reader, listing, columns }: IndexedLake,
): Promise<Choice[]> {
  if (reader.layout.union_by_name === 'true') return [];
  const scan = physicalScan(reader, [newestOf(listing.files).path]);
  const own = await describe(connection, `FROM ${scan}`).catch((error: unknown) => {
    // The build reports a file that cannot be read.
    if (isStatementFailure(error)) return [];
    throw error;
  });
  return leafFields(columnsOf(own))
    .filter(({ path }) => typeAt(columns, path) === 'absent')
    .map((field) => ({
      column: displayField(field),
      why: 'only later files have it, so a reader needs union_by_name = true to see it',
    }));
}
