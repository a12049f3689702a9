import type { AmountsRead, QueryReport, ScanReport, Timings } from '../base/report.ts';
import type { ColumnStatus, IndexStatus } from '../indexes/status.ts';
import { age, count, percent, plural, size } from './format.ts';

// The sentences that the text and HTML layouts share.

export const PHASES = ['parse', 'list', 'lookup', 'execute'] as const satisfies readonly (keyof Timings)[];

const NARROWED = {
  'row-groups': 'Only some row groups of the kept files are read.',
  splits: 'Only some splits of the kept files are read.',
  materialized: 'The rows are read from the materialized copy.',
  index: 'The rows are read from the index.',
} as const;

export function readLine({ parts, rowGroups, splits, bytes, totalBytes }: AmountsRead): string {
  const pieces = Object.entries({ part: parts, 'row group': rowGroups, split: splits })
    .filter(([, number]) => number > 0)
    .map(([name, number]) => `${plural(number, name)}, `);
  return `Read: ${pieces.join('')}${size(bytes)} in all. The lake has ${size(totalBytes)}.`;
}

export function keptLine({ keptFiles, totalFiles }: ScanReport): string {
  if (totalFiles === 0) return 'every file is read';
  const skipped = percent(totalFiles - keptFiles, totalFiles);
  return `${count(keptFiles)} of ${plural(totalFiles, 'file')} kept, ${skipped} skipped`;
}

export function scanNotes({ staleFiles, narrowed, keptForSchema }: ScanReport): string[] {
  return [
    ...(staleFiles > 0 ? [`${plural(staleFiles, 'stale file')} kept: new or changed since indexing.`] : []),
    ...(keptForSchema
      ? [`${plural(keptForSchema.files, 'file')} kept for the schema: ${keptForSchema.reason.detail}.`]
      : []),
    ...(narrowed ? [NARROWED[narrowed]] : []),
  ];
}

/** The column, with those whose values its index copies. */
export function columnLabel({ column, include }: ColumnStatus): string {
  return include ? `${column} including ${include.join(', ')}` : column;
}

export function viewNotes(report: QueryReport): string[] {
  return (report.views ?? []).map(({ summary }) => summary);
}

/** What is left to say of a folder once its sources have been shown. */
export function folderSummary(status: IndexStatus): IndexStatus {
  const source = `${status.source}: ${plural(status.sources?.length ?? 0, 'source')} in all`;
  return { ...status, source, columns: [], warnings: [] };
}

export function statusFacts(status: IndexStatus): [name: string, value: string][] {
  const { location, materialized, lag } = status;
  const rows = status.rows > 0 ? `, ${plural(status.rows, 'row')}` : '';
  const facts: [string, string][] = [
    ['data', `${plural(status.totalFiles, 'file')}${rows}, ${size(status.dataBytes)}`],
  ];
  if (location === undefined) return [...facts, ['index', 'none']];
  const share = status.dataBytes > 0 ? ` (${percent(status.indexBytes, status.dataBytes)} of the data)` : '';
  facts.push(
    ['index', `${size(status.indexBytes)}${share} in ${plural(status.segments, 'segment')}`],
    ['location', location],
    ['stale', status.staleFiles === 0 ? 'none' : plural(status.staleFiles, 'file')],
  );
  if (lag) facts.push(['lag', `${age(Date.now() - Date.parse(lag.since))}, ${size(lag.bytes)}`]);
  if (status.unpurgedEntries)
    facts.push([
      'to purge',
      `${count(status.unpurgedEntries)} entries of deleted or rewritten files (refresh --purge)`,
    ]);
  if (materialized) {
    const { values, rows, bytes } = materialized;
    facts.push(['materialized', `${plural(values, 'value')}, ${plural(rows, 'row')}, ${size(bytes)}`]);
  }
  const included = new Set(status.columns.flatMap(({ include = [] }) => include));
  if (included.size > 0) facts.push(['copied', `every value of ${[...included].join(', ')}`]);
  if (status.garbageBytes > 0) facts.push(['garbage', size(status.garbageBytes)]);
  return facts;
}
