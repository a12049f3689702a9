import { LakeskipError } from '../base/errors.ts';
import type { Lru } from '../base/lru.ts';
import { Refusal } from '../base/reasons.ts';
import type { Engine } from '../duckdb/engine.ts';
import { causeOf } from '../duckdb/failures.ts';
import { surveyFiles } from '../lake/listing/listing.ts';
import { stampOf } from '../lake/paths/identity.ts';
import { parsePatterns } from '../lake/paths/pattern.ts';
import { columnsOfCall, dialectOfCall, partialScanOf } from '../lake/reading/written-call.ts';
import { settle } from '../lake/side-read.ts';
import { checksum } from '../lake/stores/sealed.ts';
import type { ColumnText } from '../sql/data-type.ts';
import { asColumns, type OnConnection } from './run.ts';
import type { FilesSpec, Source } from './source.ts';

export interface FilesContext {
  /** Lists the files. */
  readonly engine: Engine;
  /** Reads them, under the view's settings. */
  readonly on: OnConnection;
  /** The listings that have settled already. Settling takes a second on S3, which each read of a stale view would repeat. */
  readonly settled: Lru<string, true>;
  readonly signal: AbortSignal | undefined;
}

/** Lists the files of a reader call, and presents them as a view's source. */
export async function openFiles(spec: FilesSpec, { engine, on, settled, signal }: FilesContext): Promise<Source> {
  const { listing } = await surveyFiles(engine, parsePatterns(spec.patterns)).catch((cause: unknown) => {
    if (!(cause instanceof Refusal)) throw cause;
    throw new LakeskipError('bad-input', `cannot list ${spec.patterns.join(', ')}: ${cause.reason.detail}`, { cause });
  });
  // Two patterns may match one file, which a view tracks once.
  const files = [
    ...new Map(listing.files.map((file) => [file.path, { path: file.path, stamp: stampOf(file) }])).values(),
  ];
  const readColumns = (): Promise<ColumnText[]> => on((connection) => columnsOfCall(connection, spec));
  return {
    files,
    async describe() {
      const listed = checksum(JSON.stringify(files));
      if (!settled.get(listed)) await settle(listing.files, signal);
      settled.set(listed, true);
      const columns = await readColumns().catch((cause: unknown) => {
        const message = `cannot read ${spec.patterns.join(', ')}: ${causeOf(cause)}`;
        throw new LakeskipError('unreadable-data', message, { cause });
      });
      const dialect = await on((connection) => dialectOfCall(connection, spec, listing.files, columns));
      return { columns: asColumns(columns), dialect };
    },
    scan: await partialScanOf(spec, listing.paths, readColumns),
  };
}
