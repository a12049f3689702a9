import { LakeskipError } from '../base/errors.ts';
import type { Lru } from '../base/lru.ts';
import { foldName, quotePath } from '../base/quote.ts';
import { Refusal } from '../base/reasons.ts';
import type { Engine } from '../duckdb/engine.ts';
import { causeOf } from '../duckdb/failures.ts';
import { QUIRKS } from '../duckdb/quirks.ts';
import { surveyFiles } from '../lake/listing/listing.ts';
import { parsePatterns } from '../lake/paths/pattern.ts';
import { settle } from '../lake/side-read.ts';
import { checksum } from '../lake/stores/sealed.ts';
import type { Column, RunSql } from './run.ts';
import { describe } from './run.ts';
import { type FilesSpec, filesScan, type Source, type SourceFile, stampOf, wholeScan } from './source.ts';

/** Text files inherit their quoting and date formats from the first. Where those are unknown, its identity stands in. */
async function dialectOf(
  run: RunSql,
  spec: FilesSpec,
  [first]: readonly SourceFile[],
  columns: readonly Column[],
): Promise<string> {
  if (!first || spec.reader === 'read_parquet') return '';
  if (spec.reader !== 'read_csv') return columns.some(({ type }) => /DATE|TIME/.test(type)) ? first.stamp : '';
  const sniff = `sniff_csv(${quotePath(first.path)}${spec.options})`;
  return run(
    `SELECT Delimiter, Quote, Escape, Comment, SkipRows, HasHeader, DateFormat, TimestampFormat FROM ${sniff}`,
  ).then(
    (rows) => JSON.stringify(rows.flat().map(String)),
    () => first.stamp,
  );
}

export interface FilesContext {
  /** Lists the files. */
  readonly engine: Engine;
  readonly run: RunSql;
  /** The listings that have been waited for. The wait is a second on S3, and each read of a stale view would repeat it. */
  readonly settled: Lru<string, true>;
  readonly signal: AbortSignal | undefined;
}

export async function openFiles(spec: FilesSpec, { engine, run, settled, signal }: FilesContext): Promise<Source> {
  const { listing } = await surveyFiles(engine, parsePatterns(spec.patterns)).catch((cause: unknown) => {
    if (!(cause instanceof Refusal)) throw cause;
    throw new LakeskipError('bad-input', `cannot list ${spec.patterns.join(', ')}: ${cause.reason.detail}`, { cause });
  });
  const entries = listing.files;
  const files = [
    ...new Map(entries.map((entry) => [entry.path, { path: entry.path, stamp: stampOf(entry) }])).values(),
  ];
  // The `filename` option can change how dates are read. The virtual column does not, but a real one may hide it.
  const byVirtual =
    spec.reader === 'read_csv' &&
    QUIRKS.pathColumnsChangeDates &&
    (await describe(run, `FROM ${wholeScan(spec)}`).catch(() => undefined))?.every(
      ({ name }) => foldName(name) !== 'filename',
    ) === true;
  return {
    files,
    async describe() {
      const listed = checksum(JSON.stringify(files));
      if (!settled.get(listed)) await settle(entries, signal);
      settled.set(listed, true);
      const columns = await describe(run, `SELECT * FROM ${wholeScan(spec)}`).catch((cause: unknown) => {
        const message = `cannot read ${spec.patterns.join(', ')}: ${causeOf(cause)}`;
        throw new LakeskipError('unreadable-data', message, { cause });
      });
      return { columns, dialect: await dialectOf(run, spec, files, columns) };
    },
    scan: (paths) => filesScan(spec, files, paths, byVirtual),
  };
}
