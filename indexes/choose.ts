import { sum } from '../base/collections.ts';
import { LakeskipError } from '../base/errors.ts';
import { foldName } from '../base/quote.ts';
import type { Progress } from '../base/status.ts';
import type { Choice } from './build/choice.ts';
import { discover } from './build/discover.ts';
import type { Services } from './build/job.ts';
import { takeSample } from './build/profile.ts';
import { expectedSplits } from './build/splitting.ts';
import { type Target, whyNotIncluded } from './build/targets.ts';
import type { SourceData } from './definitions.ts';
import { type Codec, codecFor } from './keys/codec.ts';
import type { IndexKind } from './kinds/index.ts';
import { DEFAULT_KIND, KINDS } from './kinds/index.ts';
import type { IndexedColumn } from './storage/format.ts';

/** A column, struct path or expression as SQL spells it, with the kind of index if it is not the default one. */
export type ColumnRequest =
  | string
  | {
      readonly column: string;
      readonly kind?: IndexKind | undefined;
      readonly include?: readonly string[] | undefined;
    };

export interface Chosen {
  readonly columns: IndexedColumn[];
  readonly warnings: string[];
  readonly choices?: Choice[];
}

/** Checks the columns that the user named, and tunes their indexes on a sample where a kind asks for that. */
export async function chooseRequested(
  requests: readonly ColumnRequest[],
  opened: SourceData,
  { engine }: Services,
  signal: AbortSignal | undefined,
): Promise<Chosen> {
  const warnings: string[] = [];
  const accepted: { target: Target; kind: IndexKind; codec: Codec; include: string[] | undefined }[] = [];
  for (const request of requests) {
    const { column, kind = DEFAULT_KIND, include } = typeof request === 'string' ? { column: request } : request;
    const target = await opened.resolve(column);
    const codec = codecFor((target.type.element ?? target.type).sql);
    const refusal = codec ? KINDS[kind].refuses(codec) : undefined;
    if (target.fields.some(({ path }) => opened.lake.derived.has(foldName(path[0] ?? '')))) {
      warnings.push(`${target.column} is not indexed: it comes from each file's path, and needs no index`);
    } else if (!codec) {
      warnings.push(
        `${target.column} is not indexed: its type is ${target.type.sql}${(target.type.element ?? target.type).members ? '; name its fields instead' : ''}`,
      );
    } else if (refusal) {
      warnings.push(`${target.column} has no ${kind} index: its type is ${codec.type}, and ${refusal}`);
    } else {
      accepted.push({
        target,
        kind,
        codec,
        include: include && (await includable(include, target, kind, opened, warnings)),
      });
    }
  }
  const tuned = accepted.filter(({ kind }) => KINDS[kind].tune).map(({ target }) => target);
  const columns = await engine.scratch(
    async (connection) => {
      const sample = tuned.length > 0 ? await takeSample(connection, opened.lake, tuned) : undefined;
      const chosen: IndexedColumn[] = [];
      for (const { target, kind, codec, include } of accepted) {
        const { tune } = KINDS[kind];
        chosen.push({
          column: target.column,
          kind,
          tuning: tune && sample ? await tune(codec, await sample.focus(target, codec)) : {},
          ...(include && { include }),
        });
      }
      return chosen;
    },
    { signal },
  );
  return { columns, warnings };
}

/** The columns that an index is to copy, each once and in one spelling. One that cannot be copied gets a warning. */
async function includable(
  names: readonly string[],
  key: Target,
  kind: IndexKind,
  opened: SourceData,
  warnings: string[],
): Promise<string[]> {
  if (names.length > 0 && (!KINDS[kind].mayInclude || key.type.element)) {
    const why = key.type.element ? 'it is a list' : `its index is of the kind ${kind}, and not ${DEFAULT_KIND}`;
    throw new LakeskipError('bad-input', `cannot include columns with ${key.column}: ${why}`);
  }
  const accepted = new Set<string>();
  for (const name of names) {
    const target = await opened.resolve(name);
    const why = whyNotIncluded(target, opened.lake);
    if (why) warnings.push(`${target.column} is not included with ${key.column}: ${why}`);
    else if (target.id !== key.id) accepted.add(target.column);
  }
  return [...accepted];
}

/** `budget` is a share of the data's size. The indexes in `kept` stay, and count against it. */
export async function chooseByProfile(
  budget: number,
  kept: readonly IndexedColumn[],
  { lake, settings }: SourceData,
  { engine, limits }: Services,
  signal: AbortSignal | undefined,
  progress: (progress: Progress) => void,
): Promise<Chosen> {
  const { files } = lake.listing;
  const onStep = (share: number): void =>
    progress({ phase: 'profile', done: share * files.length, total: files.length });
  const { chosen, choices } = await engine.scratch(
    (connection) =>
      discover(
        connection,
        lake,
        budget * sum(files, ({ size }) => size),
        kept,
        expectedSplits({ lake, settings, limits }),
        onStep,
      ),
    { signal },
  );
  onStep(1);
  const columns = chosen.map(({ target, option: { kind, tuning } }) => ({ column: target.column, kind, tuning }));
  return {
    columns,
    choices,
    warnings:
      columns.length + kept.length > 0
        ? []
        : ['no column is worth an index within the budget; name columns, or raise the budget'],
  };
}
