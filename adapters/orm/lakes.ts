import { inspect } from 'node:util';
import { LakeskipError } from '../../base/errors.ts';
import { Lru } from '../../base/lru.ts';
import { foldName, quoteName, quoteText } from '../../base/quote.ts';
import { joinPath } from '../../lake/paths/pattern.ts';
import { folderOf } from '../../lake/source.ts';
import { tokenize } from '../../sql/tokens.ts';
import { tableNames } from './table-names.ts';

export interface LakeOptions {
  /** The source that each table name stands for: a glob, or a reader call as written in SQL. */
  readonly lakes?: Readonly<Record<string, string>>;
}

const MAX_REMEMBERED_CHARACTERS = 1_000_000;

export function requireOptions(options: unknown): void {
  if (typeof options === 'object' && options !== null && !Array.isArray(options)) return;
  throw new LakeskipError('bad-input', `The options must be an object such as { lakes }, not ${inspect(options)}.`);
}

function relationOf(name: string, source: unknown): string {
  if (typeof source !== 'string' || source.trim() === '' || source.includes('\0')) {
    throw new LakeskipError(
      'bad-input',
      `The lake ${quoteName(name)} needs a glob or a reader call, not ${inspect(source)}.`,
    );
  }
  if (folderOf(source) !== undefined) {
    throw new LakeskipError(
      'bad-input',
      `The lake ${quoteName(name)} is a folder. Name its files, as in ${joinPath(source, '**/*.parquet')}.`,
    );
  }
  return /^\s*\w+\s*\(.*\)\s*$/s.test(source) ? source.trim() : quoteText(source);
}

/** Lakes under table names. They are written into each statement, as a view would cost a catalog check per query. */
export class Lakes {
  readonly names: readonly string[];
  readonly #relations: ReadonlyMap<string, string>;
  /** An ORM binds its values, so the same few texts come again and again. */
  readonly #expanded = new Lru<string, string>(MAX_REMEMBERED_CHARACTERS);

  constructor({ lakes = {} }: LakeOptions) {
    if (typeof lakes !== 'object' || lakes === null || Symbol.iterator in lakes) {
      throw new LakeskipError('bad-input', "`lakes` maps table names to sources, as in { events: 'lake/*.parquet' }.");
    }
    this.names = Object.keys(lakes);
    this.#relations = new Map(this.names.map((name) => [foldName(name), relationOf(name, lakes[name])]));
    if (this.#relations.size < this.names.length) {
      throw new LakeskipError('bad-input', `Table names must differ by more than case: ${this.names.join(', ')}.`);
    }
  }

  /** The statement with each lake's source in place of its name. */
  expand(sql: string): string {
    return this.#expanded.get(sql) ?? this.#expanded.set(sql, this.#splice(sql), sql.length);
  }

  #splice(sql: string): string {
    let spliced = '';
    let copied = 0;
    for (const { token, aliased, written } of tableNames(tokenize(sql))) {
      const relation = this.#relations.get(foldName(token.value));
      if (relation === undefined) continue;
      if (written) throw new LakeskipError('bad-input', `${token.text} is a lake, and lakes are read-only.`);
      spliced += `${sql.slice(copied, token.start)}${relation}${aliased ? '' : ` AS ${token.text}`}`;
      copied = token.end;
    }
    return spliced + sql.slice(copied);
  }
}
