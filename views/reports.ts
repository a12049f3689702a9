import { sum } from '../base/collections.ts';
import { quoteText } from '../base/quote.ts';
import type { ViewReport } from '../base/view-report.ts';
import type { ViewUpdate } from './maintainer.ts';
import { paysOff, type Reuse } from './reuse.ts';
import type { Snapshot } from './snapshot.ts';

function counted(count: number, thing: string): string {
  return `${count.toLocaleString('en-US')} ${thing}${count === 1 ? '' : 's'}`;
}

export function lagOf({ lag, stale }: Snapshot): string {
  const files = (['added', 'changed', 'removed'] as const)
    .filter((how) => lag[how] > 0)
    .map((how) => `${counted(lag[how], 'file')} ${how}`);
  const all = [...files, ...(lag.damaged.length > 0 ? [`${counted(lag.damaged.length, 'part')} damaged`] : [])];
  if (lag.isOutdated) all.push('not computed by this version of DuckDB');
  return stale ? `stale (${all.join(', ')})` : 'current';
}

export function readReport(snapshot: Snapshot): ViewReport {
  const { view, stale, anew } = snapshot;
  const how = anew ? 'computed from scratch' : 'read with the difference added';
  return {
    action: 'read',
    view: view.name,
    stale,
    answeredFrom: anew ? 'scratch' : stale ? 'view-and-difference' : 'view',
    summary: `array view ${view.name} is ${lagOf(snapshot)}${stale ? `, and was ${how}; REFRESH ARRAY VIEW stores that work` : ''}`,
  };
}

export function joinReport(candidate?: { snapshot: Snapshot; reuse: Reuse | undefined }): ViewReport {
  const scratch = { action: 'join', stale: false, answeredFrom: 'scratch' } as const;
  if (!candidate) return { ...scratch, summary: 'similarity join from scratch: no array view can answer it' };
  const { snapshot, reuse } = candidate;
  const view = snapshot.view.name;
  if (!reuse) {
    return {
      ...scratch,
      view,
      stale: true,
      summary: `similarity join from scratch: array view ${view} is ${lagOf(snapshot)}`,
    };
  }
  const { costs, pieces } = reuse;
  const using = `array view ${view}${pieces.length > 0 ? ' plus the difference of the shapes' : ''}`;
  const [viewCost, scratchCost] = [costs.view, costs.scratch].map((cost) => cost.toLocaleString('en-US'));
  if (!paysOff(reuse)) {
    return {
      ...scratch,
      view,
      costs,
      summary: `similarity join from scratch: cost ${scratchCost}, against ${viewCost} from ${using}`,
    };
  }
  const answeredFrom = pieces.length > 0 ? 'view-and-difference' : 'view';
  return {
    ...scratch,
    view,
    costs,
    answeredFrom,
    summary: `similarity join from ${using}: cost ${viewCost}, against ${scratchCost} from scratch`,
  };
}

const COUNTS = ['files_added', 'files_changed', 'files_removed', 'files_read', 'parts_written', 'parts', 'stored_rows'];

/** The one row that CREATE, REFRESH and DROP return. */
export function summarySql(name: string, status: string, counts: readonly number[] = []): string {
  const columns = COUNTS.map((column, place) => `CAST(${counts[place] ?? 'NULL'} AS BIGINT) AS ${column}`);
  return `SELECT ${quoteText(name)} AS view, ${quoteText(status)} AS status, ${columns.join(', ')}`;
}

export function updateSummary(action: 'create' | 'refresh', update: ViewUpdate): { sql: string; views: ViewReport[] } {
  const { view, snapshot, filesRead, partsWritten } = update;
  const { added, changed, removed } = snapshot.lag;
  const status = action === 'create' ? 'created' : snapshot.stale ? 'refreshed' : 'current';
  const counts = [
    added,
    changed,
    removed,
    filesRead,
    partsWritten,
    view.parts.length,
    sum(view.parts, ({ rows }) => rows),
  ];
  const work = `read ${counted(filesRead, 'file')}, wrote ${partsWritten} of ${counted(view.parts.length, 'part')}`;
  const summary = snapshot.stale ? `${status} array view ${view.name}: ${work}` : `array view ${view.name} is current`;
  return { sql: summarySql(view.name, status, counts), views: [{ action, view: view.name, stale: false, summary }] };
}
