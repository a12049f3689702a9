import { at } from '../base/errors.ts';
import { foldName, quoteName } from '../base/quote.ts';
import { absoluteGlob, isRelative } from '../lake/paths/globs.ts';
import { mayAddPartition, UNSUPPORTED_OPTIONS, type WrittenCall } from '../lake/reading/written-call.ts';
import { formatOfFunction, formatOfPath } from '../sql/reader.ts';
import { isSymbol, isWord } from '../sql/tokens.ts';
import type { Column } from './run.ts';
import { errorAt } from './syntax/cursor.ts';
import { closing, isComma, nameOf, type Phrase, spelling, split, textOf } from './syntax/phrase.ts';
import type { QuerySyntax } from './syntax/query.ts';

export interface FilesSpec extends WrittenCall {
  readonly kind: 'files';
}

/** Where a table of a view's query gets its points. */
export type SourceSpec = FilesSpec | { readonly kind: 'view'; readonly name: string };

export interface SourceFile {
  readonly path: string;
  /** A text that changes whenever the file's content may have changed. */
  readonly stamp: string;
}

/** A source at one moment. Each file's rows stay the same for as long as its stamp and the source's description do. */
export interface Source {
  readonly files: readonly SourceFile[];
  describe(): Promise<{ columns: Column[]; dialect: string }>;
  /** A table of the rows of some files, with each row's path in `FILE_COLUMN`. */
  scan(paths: readonly string[]): string;
}

/**
 * Reads what a table of the query stands for. Relative paths start at `baseDir`, so that every process sees the same
 * files.
 */
function sourceSpec(sql: string, phrase: Phrase, baseDir: string): SourceSpec {
  const [first] = phrase;
  const absolute = (pattern: string): string => {
    if (isRelative(pattern) && mayAddPartition(baseDir, textOf(phrase))) {
      const advice = 'give the path in full, or set hive_partitioning = false';
      throw errorAt(sql, first, `a folder of ${baseDir} would be read as a partition; ${advice}`);
    }
    return absoluteGlob(pattern, baseDir);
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
