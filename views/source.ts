import { randomUUID } from 'node:crypto';
import { homedir } from 'node:os';
import { posix } from 'node:path';
import { at } from '../base/errors.ts';
import { foldName, pathList, quoteName, quoteText } from '../base/quote.ts';
import { type FileEntry, isRemote } from '../lake/paths/identity.ts';
import { uniqueName } from '../lake/stores/sealed.ts';
import { formatOfFunction, formatOfPath } from '../sql/reader.ts';
import { isSymbol, isWord } from '../sql/tokens.ts';
import type { Column } from './run.ts';
import { errorAt } from './syntax/cursor.ts';
import { closing, isComma, nameOf, type Phrase, spelling, split, textOf } from './syntax/phrase.ts';
import type { QuerySyntax } from './syntax/query.ts';

export interface FilesSpec {
  readonly kind: 'files';
  readonly reader: string;
  readonly patterns: readonly string[];
  /** The reader's further arguments, each after a comma. */
  readonly options: string;
}

/** Where a table of a view's query gets its points. */
export type SourceSpec = FilesSpec | { readonly kind: 'view'; readonly name: string };

export interface SourceFile {
  readonly path: string;
  /** Differs whenever the content may differ. */
  readonly stamp: string;
}

/** A source at one moment. Each file's rows stay the same for as long as its stamp and the source's description do. */
export interface Source {
  readonly files: readonly SourceFile[];
  describe(): Promise<{ columns: Column[]; dialect: string }>;
  /** A table of the rows of some files, with each row's path in `FILE_COLUMN`. */
  scan(paths: readonly string[]): string;
}

export const FILE_COLUMN = '__file';

/** With the first two, which rows exist depends on the columns read. The last names the column that a scan adds. */
const UNSUPPORTED_OPTIONS = ['ignore_errors', 'store_rejects', 'filename'];

/** Relative paths are taken from `baseDir`, so that every process sees the same files. */
function sourceSpec(sql: string, phrase: Phrase, baseDir: string): SourceSpec {
  const [first] = phrase;
  const absolute = (pattern: string): string => {
    if (pattern.startsWith('~/')) return escapeGlob(homedir()) + pattern.slice(1);
    if (isRemote(pattern) || /^([a-z]:)?[\\/]/i.test(pattern)) return pattern;
    if (baseDir.includes('=') && !/hive_partitioning\W+false/i.test(textOf(phrase))) {
      const advice = 'give the path in full, or set hive_partitioning = false';
      throw errorAt(sql, first, `a folder of ${baseDir} would be read as a partition; ${advice}`);
    }
    // Only the file system knows where `..` leads from a link.
    return /[^./]\/\.\.\//.test(pattern)
      ? `${escapeGlob(baseDir)}/${pattern}`
      : posix.join(escapeGlob(baseDir), pattern);
  };
  if (first && phrase.length === 1) {
    const format = formatOfPath(first.value);
    if (format) return { kind: 'files', reader: `read_${format}`, patterns: [absolute(first.value)], options: '' };
    if (nameOf(first)) return { kind: 'view', name: spelling(first) };
  }
  const reader = nameOf(first) ?? '';
  const format = formatOfFunction(reader);
  if (!format || !isSymbol(phrase[1], '(') || closing(phrase, 1) !== phrase.length - 1) {
    throw errorAt(
      sql,
      first,
      "an array view reads Parquet, CSV or JSON files, as in 'sky/*.parquet', or another array view",
    );
  }
  const [paths = [], ...options] = split(phrase.slice(2, -1), isComma);
  const entries = isSymbol(paths[0], '[') ? split(paths.slice(1, -1), isComma) : [paths];
  const patterns = entries.map(([entry, more]) => {
    if (entry?.kind !== 'string' || more || /^e/i.test(entry.text)) {
      throw errorAt(sql, entry ?? first, 'the paths of an array view must be plain strings');
    }
    return absolute(entry.value);
  });
  const unsupported = options.find(([name]) => isWord(name, ...UNSUPPORTED_OPTIONS))?.[0];
  if (unsupported) throw errorAt(sql, unsupported, `an array view cannot read files with ${unsupported.value}`);
  return {
    kind: 'files',
    reader: reader.includes('ndjson') ? 'read_ndjson' : `read_${format}`,
    patterns,
    options: options.map((option) => `, ${textOf(option)}`).join(''),
  };
}

function escapeGlob(path: string): string {
  return path.replaceAll('\\', '/').replace(/[[*?]/g, '[$&]');
}

/** Whether a glob could match the files that a view keeps in a folder. */
export function mayMatchFolder(pattern: string, folder: string): boolean {
  const parts = pattern.match(/\*\*\/?|\[[^\]]+\]|./gs) ?? [];
  const translate = (part: string): string => {
    if (part.startsWith('**')) return '.*';
    if (part === '*') return '[^/]*';
    return part === '?' || part.length > 1 ? '[^/]' : part.replace(/\W/, '\\$&');
  };
  const matcher = new RegExp(`^${parts.map(translate).join('')}$`, 's');
  const name = uniqueName();
  return [`${name}.lsk-view`, `${name}.${randomUUID()}.lsk-chunks`].some((file) => matcher.test(`${folder}/${file}`));
}

export function stampOf({ size, modified, changed, inode }: FileEntry): string {
  return `${size}:${modified}:${changed}:${inode}`;
}

/** The reader call as the user meant it, over every file. */
export function wholeScan(spec: FilesSpec, more = ''): string {
  return `system.main.${spec.reader}(system.main.list_value(${spec.patterns.map(quoteText).join(', ')})${spec.options}${more})`;
}

/**
 * Reads some files with the columns that the whole source has. Types, dialects and partition columns can depend on
 * every path, so the reader gets them all and a filter picks; plain Parquet needs only the first for its types.
 */
export function filesScan(
  spec: FilesSpec,
  all: readonly SourceFile[],
  paths: readonly string[],
  byVirtual: boolean,
): string {
  const listed = paths.map(quoteText).join(', ');
  if (byVirtual) return `(SELECT *, filename AS ${FILE_COLUMN} FROM ${wholeScan(spec)} WHERE filename IN (${listed}))`;
  const named = `, filename = '${FILE_COLUMN}'`;
  const plain =
    spec.reader === 'read_parquet' &&
    spec.options === '' &&
    spec.patterns.length === 1 &&
    !all.some(({ path }) => /[=\\]/.test(path));
  const list = [...new Set([all[0]?.path ?? '', ...paths])];
  const reader = plain ? `system.main.read_parquet(${pathList(list)}${named})` : wholeScan(spec, named);
  if (plain && list.length === paths.length) return reader;
  return `(SELECT * FROM ${reader} WHERE ${FILE_COLUMN} IN (${listed}))`;
}

export function emptyTable(columns: readonly Column[]): string {
  return `(SELECT ${columns.map(({ name, type }) => `CAST(NULL AS ${type}) AS ${quoteName(name)}`).join(', ')} LIMIT 0)`;
}

/** The distinct sources of a query. */
export interface Sources {
  readonly specs: readonly SourceSpec[];
  /** Each table's place in `specs`. */
  readonly ofTable: readonly number[];
}

export function sourcesOf({ sql, tables }: QuerySyntax, baseDir: string): Sources {
  const all = tables.map(({ source }) => sourceSpec(sql, source, baseDir));
  const ids = all.map((spec) => (spec.kind === 'view' ? foldName(spec.name) : JSON.stringify(spec)));
  const distinct = [...new Set(ids)];
  return { specs: distinct.map((id) => at(all, ids.indexOf(id))), ofTable: ids.map((id) => distinct.indexOf(id)) };
}
