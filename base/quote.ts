/** A SQL string literal. */
export function quoteText(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

/** A quoted SQL identifier. */
export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** A literal that names exactly one file: DuckDB's readers glob every entry of a list again. */
export function quotePath(path: string): string {
  return quoteText(path.replace(/[[*?]/g, '[$&]'));
}

/** A list of files as a reader's argument. A macro can replace `[...]`, but not the qualified name. */
export function pathList(paths: readonly string[]): string {
  return `system.main.list_value(${paths.map(quotePath).join(', ')})`;
}

/** DuckDB compares names without case, for ASCII letters only. */
export function foldName(name: string): string {
  // Every word of every statement comes here, and nearly all are ASCII, for which one native call is enough.
  return /^\p{ASCII}*$/u.test(name) ? name.toLowerCase() : name.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
}
