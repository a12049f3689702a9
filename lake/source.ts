import { LakeskipError } from '../base/errors.ts';
import { Refusal } from '../base/reasons.ts';
import type { Engine } from '../duckdb/engine.ts';
import { causeOf } from '../duckdb/failures.ts';
import type { Expr } from '../sql/ast.ts';
import { stringOf } from '../sql/expr.ts';
import type { Parser } from '../sql/parser.ts';
import { type Format, formatOfFunction, formatOfPath, plainReader, type Reader, readerOf } from '../sql/reader.ts';
import { surveyFiles } from './listing/listing.ts';
import { isRemote } from './paths/identity.ts';
import {
  absolutePath,
  globbedFolder,
  isListable,
  joinPath,
  type Pattern,
  parsePatterns,
  WILDCARD,
} from './paths/pattern.ts';
import { statsOf } from './paths/stat.ts';
import { withSlashes } from './paths/system-paths.ts';

/** A lake as the user names it to `db.indexes`. */
export interface Source {
  readonly text: string;
  readonly patterns: readonly Pattern[];
  readonly reader: Reader;
}

/** The strings of a reader's first argument, if it is one string or a list of them. */
export function pathsOf(expr: Expr): string[] | undefined {
  const items = expr.kind === 'call' && expr.name === 'list_value' ? expr.args : [expr];
  const paths = items.map(stringOf).filter((path) => path !== undefined);
  return paths.length === items.length && paths.length > 0 ? paths : undefined;
}

/** The folder that a source names, if it names nothing more. */
export function folderOf(text: string): string | undefined {
  if (isReaderCall(text)) return undefined;
  if (isRemote(text)) return WILDCARD.test(text) || formatOfPath(text) ? undefined : absolutePath(text);
  const folder = globbedFolder(withSlashes(text));
  return statsOf(folder)?.isDirectory() ? folder : undefined;
}

function isReaderCall(text: string): boolean {
  return /^\s*\w+\s*\(.*\)\s*$/s.test(text);
}

/** Reads a glob, a folder or a reader call. Nothing in the text is ever run. */
export async function parseSource(text: string, engine: Engine, parser: Parser): Promise<Source> {
  if (typeof text !== 'string' || text.trim() === '')
    throw new LakeskipError('bad-input', 'a source must be a glob, a folder or a reader call');
  if (isReaderCall(text)) return readerSource(text, parser);
  const glob = folderOf(text) ? joinPath(text, '**') : text.replace(/^'(.*)'$/s, '$1');
  const named = formatOfPath(glob);
  if (named) return { text, patterns: patternsOf([glob]), reader: plainReader(named) };

  const { listing } = await surveyFiles(engine, patternsOf([glob])).catch((cause: unknown) => {
    if (!(cause instanceof Refusal)) throw cause;
    throw new LakeskipError('bad-input', `cannot use the source ${text}: ${cause.reason.detail}`, { cause });
  });
  const endings = new Map<string, Format>();
  for (const path of listing.paths) {
    const format = formatOfPath(path);
    if (format) endings.set(/\.\w+(\.gz|\.zst)?$/i.exec(path)?.[0] ?? '', format);
  }
  const [only, ...others] = endings;
  if (!only)
    throw new LakeskipError(
      'bad-input',
      `found no Parquet, CSV or JSON files at ${text}; for other endings, name a reader, as in read_parquet('${glob}')`,
    );
  if (others.length > 0) {
    throw new LakeskipError(
      'bad-input',
      `${text} holds files ending in ${[...endings.keys()].join(' and ')}; name one kind, as in ${joinPath(text, `**/*${only[0]}`)}`,
    );
  }
  return { text, patterns: patternsOf([folderOf(text) ? `${glob}/*${only[0]}` : glob]), reader: plainReader(only[1]) };
}

async function readerSource(text: string, parser: Parser): Promise<Source> {
  try {
    const { query } = await parser.parse(`FROM ${text}`);
    const call = query.kind === 'select' && query.from.kind === 'function' ? query.from.call : undefined;
    const format = call?.kind === 'call' ? formatOfFunction(call.name) : undefined;
    if (call?.kind !== 'call' || !format) throw new Error('the reader must be read_parquet, read_csv or read_json');
    const paths = call.args[0] && pathsOf(call.args[0]);
    if (!paths) throw new Error('its first argument must be a string or a list of strings');
    return { text, patterns: patternsOf(paths), reader: readerOf(format, call) };
  } catch (cause) {
    const unparsed = cause instanceof Refusal && cause.reason.code === 'unparsed' ? cause.reason.detail : undefined;
    throw new LakeskipError('bad-input', `cannot use the source ${text}: ${unparsed ?? causeOf(cause)}`, { cause });
  }
}

function patternsOf(written: readonly string[]): Pattern[] {
  const paths = written.map((path) => withSlashes(path));
  const odd = paths.find((path) => !isListable(path));
  if (odd !== undefined)
    throw new LakeskipError(
      'bad-input',
      `cannot list ${odd}: use a local path without backslashes, or an s3://, gs:// or r2:// one`,
    );
  return parsePatterns(paths);
}
