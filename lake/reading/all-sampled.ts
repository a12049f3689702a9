import { ascending } from '../../base/collections.ts';
import { quoteText } from '../../base/quote.ts';
import { Refusal } from '../../base/reasons.ts';
import type { Engine } from '../../duckdb/engine.ts';
import { causeOf } from '../../duckdb/failures.ts';
import type { ColumnText } from '../../sql/data-type.ts';
import type { Reader } from '../../sql/reader.ts';
import { digestOf, hasSample, type ReadingFacts } from './facts.ts';
import type { ReaderOptions, Reading, ReadingContext } from './reading.ts';
import { physicalScan } from './scans.ts';

/**
 * For JSON, `union_by_name` means that DuckDB samples every file. A shorter list is told the columns instead. What was
 * stored holds only for exactly its own files, since only those were shown to read the same with their columns named.
 */
export async function byAllFiles(context: ReadingContext): Promise<Reading> {
  const { listing, reader, settings } = context;
  const digest = digestOf(listing.files);
  const isSame = (stored: ReadingFacts): boolean => hasSample(stored, digest, settings);
  const known = context.stored.find(isSame)?.schemas[0]?.columns;
  if (!known && !context.mayReadAll) {
    if (context.stored.length === 0) throw new Refusal('no-index');
    throw new Refusal('stale-index', 'DuckDB samples all these JSON files, so an index holds only for exactly its own');
  }
  const columns = known ?? (await context.describe([...listing.files.keys()]));
  await context.accept(isSame);
  const options = namedColumns(reader, columns);
  return {
    columns,
    sampleSize: listing.files.length,
    leadingFiles: 0,
    schemaFiles: [],
    options,
    isSeparable: false,
    agrees: (stored, type) => isSame(stored) || !/DATE|TIME/.test(type),
    restrict(wanted, { witnesses }) {
      const positions = ascending([...witnesses, ...wanted]);
      return { positions: positions.length > 0 ? positions : [0], options: {} };
    },
    async whyUnsound(paths, engine, signal) {
      // Given one column, DuckDB still samples, to tell whether it is a key of each line or the line itself.
      if (columns.length === 1) return 'JSON with one column cannot be read without its sample.';
      const cause = await differenceUnder(options, { reader, paths, engine, signal });
      return (
        cause &&
        `These files do not read the same without a sample of them all (${cause}). Dates may need dateformat or timestampformat, and keys must not differ only in case.`
      );
    },
  };
}

function namedColumns({ decoding }: Reader, columns: readonly ColumnText[]): ReaderOptions {
  if ('columns' in decoding) return {};
  return { columns: `{${columns.map(([name, type]) => `${quoteText(name)}: ${quoteText(type)}`).join(', ')}}` };
}

interface Trial {
  readonly reader: Reader;
  readonly paths: readonly string[];
  readonly engine: Engine;
  readonly signal: AbortSignal | undefined;
}

/** Reads the files with and without these options, and says how the two differ, if they do. */
async function differenceUnder(options: ReaderOptions, trial: Trial): Promise<string | undefined> {
  const { reader, paths, engine, signal } = trial;
  const contentOf = async (added: ReaderOptions): Promise<string> => {
    const scan = physicalScan(reader, paths, { ...added, filename: "'__lakeskip_path'" });
    // Rows are hashed as text, because an empty list or a struct of NULLs has the hash of NULL.
    const sql = `SELECT count(*), sum(hash(CAST(row(*COLUMNS(*)) AS VARCHAR))) FROM ${scan}`;
    return String(await engine.rows(sql, [], { signal }));
  };
  try {
    return (await contentOf(options)) === (await contentOf({})) ? undefined : 'some values differ';
  } catch (error) {
    signal?.throwIfAborted();
    return causeOf(error).trim().split('\n', 1).join();
  }
}
