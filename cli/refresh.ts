import { isDeepStrictEqual } from 'node:util';
import { type Command, Option } from 'commander';
import { statusText } from '../display/index.ts';
import type { IndexStatus, RefreshOptions } from '../index.ts';
import { parseDuration } from './arguments.ts';
import { requireIndexed } from './nothing-indexed.ts';
import { print, warn } from './output.ts';
import { progressBar, withProgress } from './progress.ts';
import { type CommandSession, type SessionOptions, sourceCommand, withSession } from './session.ts';
import { engineOf, withEngineOptions } from './spark.ts';

interface RefreshFlags extends SessionOptions {
  readonly watch?: boolean;
  readonly purge?: boolean;
  readonly skipUnreadable?: boolean;
  readonly interval: number;
}

export const refreshCommand: Command = withEngineOptions(
  sourceCommand('refresh', 'index new and changed files, and repair damage'),
)
  .option('--skip-unreadable', 'only warn of data files that cannot be read')
  .option('--purge', 'erase all values of deleted and rewritten files from the index')
  .option('--watch', 'keep refreshing and vacuuming until interrupted')
  .addOption(
    new Option('--interval <duration>', 'the pause between refreshes under --watch')
      .argParser(parseDuration)
      .default(10_000, '10s')
      .implies({ watch: true }),
  )
  .action((source: string, flags: RefreshFlags) =>
    withSession(source, flags, async (session) => {
      const { purge, skipUnreadable } = flags;
      const options: RefreshOptions = { purge, skipUnreadable, engine: engineOf(flags), signal: session.signal };
      if (flags.watch) return watch(source, options, flags, session);
      const status = await withProgress((onProgress) => session.db.indexes.refresh(source, { ...options, onProgress }));
      await print(flags, status, statusText);
      requireIndexed(status);
    }),
  );

/**
 * Prints only news. A failure of the very first round is taken for a mistake in the command, and ends it, unless a data
 * file is to blame: that may be half written, and the others have been indexed.
 */
async function watch(
  source: string,
  options: RefreshOptions,
  flags: RefreshFlags,
  { db, signal }: CommandSession,
): Promise<void> {
  const bar = progressBar();
  let printed: IndexStatus | undefined;
  let warned: string | undefined;
  // A round of a folder may give both a status and an error, so only a round without an error ends a failure.
  let roundsSinceError = 0;
  let end: (failure?: unknown) => void = () => undefined;
  const ended = new Promise<unknown>((resolve) => {
    end = resolve;
  });
  const watcher = db.indexes.watch(source, {
    ...options,
    intervalMs: flags.interval,
    onProgress: bar.update,
    onStatus(status) {
      bar.stop();
      if (!isDeepStrictEqual(status, printed)) print(flags, status, statusText).catch(end);
      printed = status;
      roundsSinceError++;
    },
    onError({ code, message }) {
      bar.stop();
      if (!printed && !warned && code !== 'unreadable-data') return end(new Error(message));
      if (message !== warned || roundsSinceError > 1) warn(`${message} (will try again)`);
      warned = message;
      roundsSinceError = 0;
    },
  });
  signal.addEventListener('abort', () => end());
  const failure = await ended;
  await watcher.stop();
  bar.stop();
  if (failure) throw failure;
}
