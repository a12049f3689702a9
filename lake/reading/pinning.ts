import { isDeepStrictEqual } from 'node:util';
import { at } from '../../base/errors.ts';
import { quoteText } from '../../base/quote.ts';
import { rowsOf } from '../../duckdb/engine.ts';
import { PLAIN_PARSING } from '../../duckdb/settings.ts';
import type { ColumnText } from '../../sql/data-type.ts';
import { readRanges } from '../stores/byte-ranges.ts';
import { type SniffedCsv, sniffCsv, snifferOptions } from './dialect.ts';
import type { CsvSyntax } from './facts.ts';
import { declaring } from './json-keys.ts';
import type { Pinning, ReaderOptions, ReadingContext } from './reading.ts';

type Context = Pick<ReadingContext, 'listing' | 'reader' | 'settings'>;

/** A parser that folds names would fold those of the declared columns too. */
function canDeclare({ settings }: Context): boolean {
  return settings.preserve_identifier_case === PLAIN_PARSING.preserve_identifier_case;
}

const WITHOUT_HEAD: ReaderOptions = { header: 'false', skip: '0' };

/** These only guide detection, and DuckDB refuses some of them beside `columns`. */
const WITHOUT_DETECTION: ReaderOptions = {
  auto_detect: 'false',
  ...{ all_varchar: '', auto_type_candidates: '', files_to_sniff: '', sample_size: '' },
  ...{ names: '', normalize_names: '', types: '' },
};

/**
 * The sniffer reports this format, but the reader then uses the ordinary cast. Given the format as an option, it would read
 * `infinity` as 1900-01-01, and refuse `2024/03/05`.
 */
const ISO_DATE = '%Y-%m-%d';

/** For CSV whose dialect DuckDB sniffs. `fixesFormats` says that no file but the first has a say in how dates are read. */
export function sniffedPinning(
  context: Context,
  columns: readonly ColumnText[],
  { basis, fixesFormats }: { readonly basis: string; readonly fixesFormats: boolean },
): Pinning | undefined {
  const { listing, reader } = context;
  if (!canDeclare(context) || reader.withoutPaths) return undefined;
  return {
    basisOf: () => basis,
    async propose(connection, position) {
      const sniff = (file: number): Promise<SniffedCsv | undefined> =>
        sniffCsv(connection, at(listing.files, file).key, snifferOptions(reader));
      const head = await sniff(0);
      const sniffed = position === 0 ? head : await sniff(position);
      if (!head || !sniffed) return undefined;
      const [first, own] = [head.parsed, sniffed.parsed];
      // A later file inherits from the first, and is sniffed only if its first rows then do not fit.
      const syntax = {
        ...own,
        quote: own.quote || first.quote,
        escape: own.escape || first.escape,
        dateformat: first.dateformat || own.dateformat,
        timestampformat: first.timestampformat || own.timestampformat,
      };
      // DuckDB matches a later file's columns by their names, and the pinned reader by their places.
      return { syntax, isCertain: fixesFormats && isDeepStrictEqual(own, first) && sniffed.names === head.names };
    },
    optionsFor: (syntax, hasHead) => ({
      ...WITHOUT_DETECTION,
      columns: declaring(columns).columns ?? '',
      ...(syntax && syntaxOptions(syntax)),
      ...(syntax?.dateformat === ISO_DATE && !('dateformat' in reader.decoding) ? { dateformat: '' } : {}),
      ...(hasHead ? {} : WITHOUT_HEAD),
    }),
  };
}

function syntaxOptions(syntax: CsvSyntax): ReaderOptions {
  const ifAny = (text: string): string => text && quoteText(text);
  return {
    delim: quoteText(syntax.delim),
    quote: quoteText(syntax.quote),
    escape: quoteText(syntax.escape),
    comment: quoteText(syntax.comment),
    new_line: ifAny(syntax.newline),
    dateformat: ifAny(syntax.dateformat),
    timestampformat: ifAny(syntax.timestampformat),
    header: String(syntax.header),
    skip: String(syntax.skip),
  };
}

/** For CSV under `auto_detect = false`. The user's options stand, and the syntax only tells where records end. */
export function declaredPinning({ reader: { decoding } }: Context): Pinning {
  return {
    basisOf: () => '',
    async propose(connection) {
      const { delim = "','", quote = `'"'`, comment = "''", new_line = "''", skip = '0', header } = decoding;
      const texts = [delim, quote, decoding.escape ?? quote, comment, new_line, skip];
      const [row = []] = await rowsOf(connection, `SELECT ${texts.map((sql) => `CAST(${sql} AS VARCHAR)`).join(', ')}`);
      const text = (place: number): string => String(row[place] ?? '');
      const syntax = {
        ...{ delim: text(0), quote: text(1), escape: text(2), comment: text(3), newline: text(4) },
        ...{ skip: Number(text(5)), header: header === 'true', dateformat: '', timestampformat: '' },
      };
      return Number.isSafeInteger(syntax.skip) && syntax.skip >= 0 ? { syntax, isCertain: true } : undefined;
    },
    optionsFor: (_, hasHead) => (hasHead ? {} : WITHOUT_HEAD),
  };
}

/**
 * For JSON that is read with these options. `doubtOf` is empty for a file that is known to read alike with them, and else
 * names the sample that decides how it is read.
 */
export function jsonPinning(
  { listing, reader: { decoding } }: Context,
  declared: ReaderOptions,
  doubtOf: (position: number) => string,
): Pinning {
  // An object over several lines may be appended. It must then be what it is in JSON Lines: an error, or rows of NULLs.
  const isReadByLines = async (position: number): Promise<boolean> => {
    const { format = "'auto'" } = decoding;
    if (format !== "'auto'" || 'ignore_errors' in decoding) return format === "'newline_delimited'";
    // DuckDB detects JSON Lines by the first line, and takes a file that starts with a blank one for unstructured.
    let first = '';
    await readRanges(at(listing.files, position).key, [[0, 1]], (bytes) => {
      first = bytes.toString();
    });
    return first === '{';
  };
  return {
    basisOf: doubtOf,
    propose: async (_, position) => ({ isCertain: doubtOf(position) === '' && (await isReadByLines(position)) }),
    optionsFor: () => ({ ...declared, format: "'newline_delimited'" }),
  };
}
