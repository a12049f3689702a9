import type { Command } from 'commander';
import { messageOf } from '../base/errors.ts';
import { statusText } from '../display/index.ts';
import { emptyStatus } from '../indexes/status.ts';
import { type ColumnEntry, parseColumns } from './arguments.ts';
import { print } from './output.ts';
import { type SessionOptions, sourceCommand, withSession } from './session.ts';

interface DropOptions extends SessionOptions {
  readonly columns?: ColumnEntry[];
}

export const dropCommand: Command = sourceCommand('drop', "remove a lake's indexes; the data is not touched")
  .option('-c, --columns <list>', 'remove only the indexes on these columns', parseColumns)
  .action((source: string, options: DropOptions) =>
    withSession(source, options, async ({ db }) => {
      const { removedFiles } = await db.indexes.drop(source, { columns: options.columns });
      // The data may be gone, which is a good reason to drop its index.
      const status = await db.indexes.status(source).catch((error: unknown) => {
        if (removedFiles === 0) throw error;
        return emptyStatus(source, messageOf(error));
      });
      await print(options, status, statusText);
    }),
  );
