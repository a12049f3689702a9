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
