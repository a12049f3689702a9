#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command } from 'commander';
import { messageOf } from '../base/errors.ts';
import { adviseCommand } from './advise.ts';
import { dropCommand } from './drop.ts';
import { explainCommand } from './explain.ts';
import { filesCommand } from './files.ts';
import { indexCommand } from './index-command.ts';
import { interruption } from './interruption.ts';
import { warn } from './output.ts';
import { queryCommand } from './query.ts';
import { refreshCommand } from './refresh.ts';
import { statusCommand } from './status.ts';
import { vacuumCommand } from './vacuum.ts';
import { verifyCommand } from './verify.ts';

const COMMANDS: readonly Command[] = [
  indexCommand,
  refreshCommand,
  statusCommand,
  dropCommand,
  vacuumCommand,
  queryCommand,
  explainCommand,
  filesCommand,
  verifyCommand,
  adviseCommand,
];

// A reader that has seen enough, such as `head`, closes the pipe. That is no failure.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code === 'EPIPE') process.exit();
  warn(`cannot write the output: ${error.message}`);
  process.exit(1);
});
process.stderr.on('error', () => {});

const { version }: { version: string } = createRequire(import.meta.url)('../../package.json');
const program = new Command('lakeskip')
  .description('Index a Parquet, CSV or JSON lake, and query it with DuckDB on only the files that can match.')
  .version(version);
for (const command of COMMANDS) program.addCommand(command);

program.parseAsync().catch((error: unknown) => {
  const interrupted = interruption.signal.aborted;
  warn(interrupted ? 'interrupted' : messageOf(error));
  process.exitCode = interrupted ? interruption.exitCode : 1;
});
