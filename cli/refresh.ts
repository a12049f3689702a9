import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { type Command, Option } from 'commander';
import { messageOf } from '../base/errors.ts';
import { statusText } from '../display/index.ts';
import type { IndexStatus } from '../indexes/status.ts';
import { parseDuration } from './arguments.ts';
import { print, warn } from './output.ts';
import { withProgress } from './progress.ts';
import { type SessionOptions, sourceCommand, withSession } from './session.ts';
import { engineOf, withEngineOptions } from './spark.ts';

interface RefreshOptions extends SessionOptions {
  readonly watch?: boolean;
  readonly interval: number;
}

/** Node fires a timer at once if it is longer than this. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const refreshCommand: Command = withEngineOptions(
  sourceCommand('refresh', 'index new and changed files, and repair damage'),
)
  .option('--watch', 'keep refreshing until interrupted')
  .addOption(
    new Option('--interval <duration>', 'the pause between refreshes under --watch')
      .argParser(parseDuration)
      .default(10_000, '10s')
      .implies({ watch: true }),
  )
  .action((source: string, options: RefreshOptions) =>
    withSession(source, options, async ({ db, signal }) => {
      const refresh = (): Promise<IndexStatus> =>
        withProgress((onProgress) => db.indexes.refresh(source, { engine: engineOf(options), onProgress, signal }));
      const status = await refresh();
      await print(options, status, statusText);
      if (options.watch) await watch(refresh, status, options, signal);
    }),
  );

/**
 * Polls, which works on network disks and in buckets, where there are no change events. Only news is printed.
 * The first refresh succeeded, so a later failure, such as a half-written file, is taken to be passing.
 */
async function watch(
  refresh: () => Promise<IndexStatus>,
  first: IndexStatus,
  options: RefreshOptions,
  signal: AbortSignal,
): Promise<void> {
  let last: IndexStatus | string = first;
  while (!signal.aborted) {
    try {
      await sleep(Math.min(options.interval, LONGEST_TIMER_MS), undefined, { signal });
      const status = await refresh();
      if (!isDeepStrictEqual(status, last)) await print(options, status, statusText);
      last = status;
    } catch (error) {
      if (!signal.aborted && messageOf(error) !== last) warn(`${messageOf(error)} (will try again)`);
      last = messageOf(error);
    }
  }
}
