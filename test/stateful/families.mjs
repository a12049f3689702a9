import { appenders } from './commands/appenders.mjs';
import { bindings } from './commands/bindings.mjs';
import { interrupts } from './commands/interrupts.mjs';
import { pipes } from './commands/pipes.mjs';
import { learning, sequences, statements, streams, transactions } from './commands/queries.mjs';
import { closing, closingInRefresh, fileCache, files, folders, links, sandbox } from './commands/surroundings.mjs';

/** The commands, by the names that `--without` and `--only` take. */
export const FAMILIES = {
  statements,
  transactions,
  streams,
  bindings,
  appenders,
  sequences,
  interrupts,
  learning,
  pipes,
  files,
  links,
  folders,
  'file-cache': fileCache,
  sandbox,
  closing,
  'closing-in-refresh': closingInRefresh,
};

/** Refreshing and reopening take several times as long as a query, so these are drawn less often. */
const SLOW = new Set(['files', 'file-cache', 'closing', 'closing-in-refresh']);

export function commandsOf(names) {
  return names.flatMap((name) =>
    Array(SLOW.has(name) ? 1 : 3)
      .fill(FAMILIES[name])
      .flat(),
  );
}
