import type { Command } from 'commander';
import { printable } from '../display/format.ts';
import { statusText } from '../display/index.ts';
import { alignColumns } from '../display/text.ts';
import type { IndexStatus } from '../indexes/status.ts';
import { type ColumnEntry, parseColumns, parseShare } from './arguments.ts';
import { requireIndexed } from './nothing-indexed.ts';
import { print } from './output.ts';
import { withProgress } from './progress.ts';
import { type SessionOptions, sourceCommand, withSession } from './session.ts';
import { engineOf, withEngineOptions } from './spark.ts';

interface IndexOptions extends SessionOptions {
  readonly columns?: ColumnEntry[];
  readonly materialize?: boolean;
  readonly budget?: number;
  readonly skipUnreadable?: boolean;
}

export const indexCommand: Command = withEngineOptions(
  sourceCommand('index', 'build indexes on a lake, or add columns to them'),
)
  .option(
    '-c, --columns <list>',
    'such as "request_id:hash,user_id include (amount, ts)"; without it, lakeskip chooses',
    parseColumns,
  )
  .option('--materialize', 'also copy the rows of rare, scattered values to a small side file')
  .option('--budget <share>', "the most that chosen indexes may take, such as 10% of the data's size", parseShare)
  .option('--skip-unreadable', 'only warn of data files that cannot be read')
  .action((source: string, options: IndexOptions) =>
    withSession(source, options, async ({ db, signal }) => {
      const { columns, materialize, budget, skipUnreadable } = options;
      const status = await withProgress((onProgress) =>
        db.indexes.create(source, {
          columns,
          materialize,
          budget,
          skipUnreadable,
          engine: engineOf(options),
          onProgress,
          signal,
        }),
      );
      await print(options, status, () => [...choiceLines(status), statusText(status)].join('\n'));
      requireIndexed(status);
    }),
  );

function choiceLines({ choices }: IndexStatus): string[] {
  if (!choices?.length) return [];
  const rows = choices.map(({ column, kind, why }) => [printable(column), kind ?? 'none', printable(why)]);
  return [...alignColumns([['column', 'index', 'why'], ...rows]), ''];
}
