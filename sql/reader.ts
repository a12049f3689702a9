import { at } from '../base/errors.ts';
import { foldName, quoteName } from '../base/quote.ts';
import { Refusal } from '../base/reasons.ts';
import type { Call, Expr } from './ast.ts';
import { contains, isOp, literal } from './expr.ts';
import { isPrintable, toSql } from './print.ts';
import { findOutsideBrackets, isSymbol, isWord, tokenize } from './tokens.ts';

export type Format = 'parquet' | 'csv' | 'json';

/** How a scan reads its files. Options are SQL constants by canonical name. */
export interface Reader {
  readonly format: Format;
  /** Set for `read_json_objects`, which gives each JSON value whole, in one column. */
  readonly objects?: true | undefined;
  /** Options that decide which rows and values a file holds. An index is valid for one set of these. */
  readonly decoding: Readonly<Record<string, string>>;
  /** Options that only arrange columns. */
  readonly layout: Readonly<Record<string, string>>;
  /** Options that replace those of `decoding` in a scan without the columns from paths. */
  readonly withoutPaths?: Readonly<Record<string, string>>;
}

const FORMATS = new Map<string, Format>([
  ['read_parquet', 'parquet'],
  ['parquet_scan', 'parquet'],
  ['read_csv', 'csv'],
  ['read_csv_auto', 'csv'],
  ['read_json', 'json'],
  ['read_json_auto', 'json'],
  ['read_ndjson', 'json'],
  ['read_ndjson_auto', 'json'],
  ['read_json_objects', 'json'],
  ['read_json_objects_auto', 'json'],
  ['read_ndjson_objects', 'json'],
]);

/** A cheap test that every text with a scan in it passes. */
export const MAY_SCAN = /read_(parquet|csv|json|ndjson)|parquet_scan|\.(parquet|csv|tsv|jsonl?|ndjson)\b/i;

const LAYOUT = /^(hive_\w+|filename|file_row_number|union_by_name|explicit_cardinality|allow_empty)$/;
const SYNONYMS = new Map([
  ['sep', 'delim'],
  ['separator', 'delim'],
  ['delimiter', 'delim'],
  ['date_format', 'dateformat'],
  ['timestamp_format', 'timestampformat'],
  ['dtypes', 'types'],
  ['column_types', 'types'],
  ['column_names', 'names'],
]);
/**
 * These drop rows by what is selected, map columns in their own way, or guard data that an index would expose. In JSON,
 * though, `ignore_errors` drops no row: a bad line gives a row of NULLs, and a bad value a NULL, whatever is selected.
 */
const UNSAFE = /^(ignore_errors|store_rejects|rejects_\w+|schema|bound_schema|column_statistics|encryption_config)$/;

/** An option of a later DuckDB might make one file's rows depend on the others, so only those listed here are followed. */
const KNOWN_OPTIONS: Readonly<Record<Format | 'all', string>> = {
  all: `allow_empty compression file_row_number filename hive_partitioning hive_types hive_types_autocast union_by_name`,
  parquet: `binary_as_string can_have_nan debug_use_openssl explicit_cardinality int96_as parquet_version
    prefetch_strategy utf8_validation`,
  csv: `all_varchar allow_quoted_nulls auto_detect auto_type_candidates buffer_size columns comment dateformat
    decimal_separator delim encoding escape files_to_sniff force_not_null header max_line_size maximum_line_size names
    new_line normalize_names null null_padding nullstr parallel quote sample_size skip strict_mode thousands
    timestampformat types`,
  json: `array auto_detect columns convert_strings_to_integers dateformat field_appearance_threshold format geojson
    ignore_errors map_inference_threshold maximum_depth maximum_object_size maximum_sample_files records sample_size timestampformat`,
};

function isKnownOption(format: Format, label: string): boolean {
  return `${KNOWN_OPTIONS.all} ${KNOWN_OPTIONS[format]}`.split(/\s+/).includes(SYNONYMS.get(label) ?? label);
}

export function formatOfFunction(name: string): Format | undefined {
  return FORMATS.get(name);
}

export function readerNames(format: Format): string[] {
  return [...FORMATS].flatMap(([name, own]) => (own === format ? [name] : []));
}

/** The format that `FROM 'path'` reads. */
export function formatOfPath(path: string): Format | undefined {
  if (/\.parquet$/i.test(path)) return 'parquet';
  const ending = /\.(csv|tsv|json|jsonl|ndjson)(\.gz|\.zst)?$/i.exec(path)?.[1]?.toLowerCase();
  if (!ending) return undefined;
  return ending.endsWith('sv') ? 'csv' : 'json';
}

export function plainReader(format: Format): Reader {
  return { format, decoding: {}, layout: {} };
}

/** Throws a `Refusal` for options that are not plain constants, or under which skipping is not sound. */
export function readerOf(format: Format, { name, args, labels }: Call): Reader {
  const options = new Map<string, string>(name.includes('ndjson') ? [['format', "'newline_delimited'"]] : []);
  args.slice(1).forEach((arg, index) => {
    const [label, value] = optionOf(arg, labels?.[index + 1]);
    const sql = constantSql(label, value);
    const isUnsafe = UNSAFE.test(label) && !(format === 'json' && label === 'ignore_errors' && sql === 'true');
    if (isUnsafe && sql !== 'false') throw new Refusal('unsafe-reading', label);
    // DESCRIBE would not show it.
    if (/\bcollate\b/i.test(sql)) throw new Refusal('unsafe-reading', `a collation in ${label}`);
    if (isUnsafe) return;
    if (!isKnownOption(format, label)) throw new Refusal('unsupported-source', `the option ${label} is not known`);
    options.set(SYNONYMS.get(label) ?? label, sql);
  });
  if (options.get('auto_detect') === 'true') options.delete('auto_detect');
  const entries = [...options].sort(([a], [b]) => (a < b ? -1 : 1));
  return {
    format,
    ...(name.includes('_objects') ? { objects: true } : {}),
    decoding: Object.fromEntries(entries.filter(([label]) => !LAYOUT.test(label))),
    layout: Object.fromEntries(entries.filter(([label]) => LAYOUT.test(label))),
  };
}

function optionOf(arg: Expr, label: string | undefined): [string, Expr] {
  if (label) return [foldName(label), arg];
  const [name, value] = arg.args;
  if (isOp(arg, '=') && name?.kind === 'column' && name.names.length === 1 && value) {
    return [foldName(name.names.join()), value];
  }
  throw new Refusal('unsupported-source', 'an argument after the first has no name');
}

const BOOLEAN_OPTION =
  /^(hive_partitioning|hive_types_autocast|union_by_name|auto_detect|header|ignore_errors|store_rejects)$/;

function constantSql(label: string, value: Expr): string {
  const isPlain = (part: Expr): boolean =>
    part.kind === 'call' ? ['list_value', 'struct_pack', 'map', 'chr'].includes(part.name) : isPrintable(part);
  if (contains(value, (part) => !isPlain(part) && part.kind !== 'column')) {
    throw new Refusal('unsupported-source', `${label} is not a plain constant`);
  }
  if (BOOLEAN_OPTION.test(label)) {
    const text = value.kind === 'literal' ? value.text.toLowerCase() : '';
    if (!/^(true|false|t|f|1|0)$/.test(text)) throw new Refusal('unsupported-source', `${label} is not true or false`);
    return String(/^[t1]/.test(text));
  }
  return toSql(bareWordsAsText(value));
}

/** Among a table function's arguments, DuckDB reads a bare word as a string. */
function bareWordsAsText(expr: Expr): Expr {
  return expr.kind === 'column'
    ? literal('string', expr.names.join('.'))
    : { ...expr, args: expr.args.map(bareWordsAsText) };
}

/** The value of an option that takes a number. It is NaN if it is not written as a plain one. */
export function numberOption({ decoding }: Reader, label: string): number | undefined {
  const sql = decoding[label];
  return sql === undefined ? undefined : Number(sql.replace(/[()\s]/g, ''));
}

/** The items of an option that is written as a struct or as a list. Those of a struct are each `name := value`. */
export function optionItems(
  { decoding }: Reader,
  label: string,
  shape: 'struct_pack' | 'list_value',
): { name: string; sql: string }[] | undefined {
  const sql = decoding[label] ?? '';
  const tokens = tokenize(sql);
  if (!isWord(tokens[0], shape)) return undefined;
  const items: { name: string; sql: string }[] = [];
  for (let first = 2; first < tokens.length - 1; ) {
    const end = findOutsideBrackets(tokens, first, (token) => isSymbol(token, ','));
    items.push({ name: at(tokens, first).value, sql: sql.slice(at(tokens, first).start, at(tokens, end - 1).end) });
    first = end + 1;
  }
  return items;
}

export function readerName({ format, objects }: Pick<Reader, 'format' | 'objects'>): string {
  return `read_${format}${objects ? '_objects' : ''}`;
}

/** An option whose value is empty is left out. */
export function optionsSql(options: Readonly<Record<string, string>>): string {
  return Object.entries(options)
    .filter(([, value]) => value !== '')
    .map(([name, value]) => `, ${/^[a-z]+_[a-z_]+$/.test(name) ? name : quoteName(name)} = ${value}`)
    .join('');
}

/** A reader call with the decoding options, and the given ones in place of the layout. */
export function readerSql(reader: Reader, paths: string, options: Readonly<Record<string, string>>): string {
  return `system.main.${readerName(reader)}(${paths}${optionsSql({ ...reader.decoding, ...options })})`;
}
