import type { IndexStatus } from './status.ts';

/** One word for a POSIX shell, in which nothing is expanded. */
export function shellWord(text: string): string {
  return `'${text.replaceAll("'", String.raw`'\''`)}'`;
}

/** A command line, for a status's `advice`. */
export function commandOn(command: string, source: string): string {
  return `lakeskip ${command} ${shellWord(source)}`;
}

/** The same command on a folder that holds the source, which spares the user the reader call. */
export function adviceFor(command: string, source: string, folder: string): string {
  return command.replace(shellWord(source), () => shellWord(folder));
}

/** Adds the command that would build the indexes for which the budget had no room. */
export function withLeftOut(status: IndexStatus): IndexStatus {
  const columns = status.choices?.flatMap(({ column, leftOut }) => (leftOut ? `${column}:${leftOut}` : [])) ?? [];
  if (columns.length === 0) return status;
  const command = `${commandOn('index', status.source)} --columns ${shellWord(columns.join(','))}`;
  return { ...status, advice: [...status.advice, command] };
}
