import { resolve } from 'node:path';
import { LakeskipError } from '../base/errors.ts';
import { isRemote } from '../lake/paths/identity.ts';
import type { DataType } from '../sql/ast.ts';

/** A Spark string literal. Spark replaces `${name}` anywhere in a statement, so that is spelled differently. */
export function sparkText(text: string): string {
  return `'${text.replace(/[\\']/g, '\\$&').replace(/\$(?=\{)/g, '\\u0024')}'`;
}

/** A subquery with these rows. One JSON text is parsed much faster than a long VALUES list. */
export function sparkRows(rows: readonly object[], members: string): string {
  return `(SELECT inline(from_json(${sparkText(JSON.stringify(rows))}, 'ARRAY<STRUCT<${members}>>')))`;
}

export function sparkName(name: string): string {
  if (name.includes('${')) throw new LakeskipError('bad-input', `Spark would read the name ${name} as a variable`);
  return `\`${name.replaceAll('`', '``')}\``;
}

/** A path with a scheme, since Spark's default file system need not be the local one. */
export function sparkPath(path: string): string {
  return isRemote(path) ? path.replace(/^s3:/i, 's3a:') : `file:${resolve(path)}`;
}

/** Names exactly one file: Spark's readers glob every path. */
export function sparkPattern(path: string): string {
  return sparkPath(path).replace(/[\\{}[\]*?]/g, '\\$&');
}

/** The same for data files, some of which Spark would pass over without a word. */
export function dataPattern(path: string): string {
  if (/(^|\/)([_.][^/]*|[^/]*\._COPYING_)$/.test(path)) {
    throw new LakeskipError('bad-input', `Spark takes ${path} for a hidden file and would not read it; rename it`);
  }
  return sparkPattern(path);
}

const SCALARS: ReadonlyMap<string, string> = new Map([
  ...['BOOLEAN', 'TINYINT', 'SMALLINT', 'INTEGER', 'BIGINT', 'FLOAT', 'DOUBLE', 'DATE'].map(
    (type): [string, string] => [type, type],
  ),
  ['UTINYINT', 'SMALLINT'],
  ['USMALLINT', 'INTEGER'],
  ['UINTEGER', 'BIGINT'],
  ['UBIGINT', 'DECIMAL(20,0)'],
  ['VARCHAR', 'STRING'],
  ['BLOB', 'BINARY'],
  ['TIMESTAMP', 'TIMESTAMP_NTZ'],
  ['TIMESTAMP_MS', 'TIMESTAMP_NTZ'],
  ['TIMESTAMP WITH TIME ZONE', 'TIMESTAMP_LTZ'],
]);

/** The Spark type that holds the same values as DuckDB's, if there is one. */
export function sparkType({ sql, element, members }: DataType): string | undefined {
  if (element) {
    const inner = sparkType(element);
    return inner && `ARRAY<${inner}>`;
  }
  if (members) {
    const types = members.map(({ type }) => sparkType(type));
    if (types.includes(undefined)) return undefined;
    return `STRUCT<${members.map(({ name }, place) => `${sparkName(name)}: ${types[place]}`).join(', ')}>`;
  }
  return /^DECIMAL\(\d+,\d+\)$/.test(sql) ? sql : SCALARS.get(sql);
}
