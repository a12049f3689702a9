import { sum } from '../base/collections.ts';
import type { Reason } from '../base/reasons.ts';
import type { AmountsRead, ClauseReport, QueryReport, ScanReport, Timings } from '../base/report.ts';
import { count, duration, oneLine, plural, printable, reasonLine, shorten } from './format.ts';
import { fragment, key, page, stretch, width } from './frame.ts';
import { lakeMap } from './lake-map.ts';
import { html, type Markup } from './markup.ts';
import { keptLine, PHASES, readLine, scanNotes, viewNotes } from './summary.ts';

const MAX_LISTED_FILES = 100;
const MAX_SQL_LENGTH = 10_000;

function sqlBlock(sql: string): Markup {
  const lines = shorten(sql.trim(), MAX_SQL_LENGTH).replaceAll('\t', '  ').split(/\r?\n/);
  return html`<pre>${lines.map(printable).join('\n')}</pre>`;
}

function warning(reason: Reason): Markup {
  return html`<p class="warning">${reasonLine(reason)}</p>`;
}

/** Files left as a bar, with a tick for the estimate. On a linear scale, all good lookups would look alike. */
function filesLeft(total: number, estimated?: number, actual?: number): Markup {
  const whole = Math.log1p(total);
  const bar = actual !== undefined && stretch('kept', Math.log1p(actual), whole);
  const tick = estimated !== undefined && html`<b style="left:${width(Math.log1p(estimated), whole)}"></b>`;
  return html`
    <td class="chart">${actual !== undefined && html`<div class="bar">${bar}${tick}</div>`}</td>
    <td class="number">${actual !== undefined && count(actual)}</td>
    <td class="number quiet">${estimated !== undefined && count(estimated)}</td>`;
}

function clauseRow(clause: ClauseReport, total: number): Markup {
  const outcome = clause.reason
    ? html`<td colspan="5" class="quiet">${reasonLine(clause.reason)}</td>`
    : html`
      <td>${oneLine(clause.index ?? '', 200)}</td>
      ${filesLeft(total, clause.estimatedFiles, clause.actualFiles)}
      <td class="number">${clause.lookupMs !== undefined && duration(clause.lookupMs)}</td>`;
  return html`<tr><td style="min-width:14em"><code>${oneLine(clause.sql, 300)}</code></td>${outcome}</tr>`;
}

function narrowing({ clauses, totalFiles, estimatedFiles, keptFiles }: ScanReport): Markup {
  const listed = totalFiles > 0;
  return html`<div class="scroll"><table class="wide">
    <thead><tr>
      <th>Clause</th><th>Index</th><th>Files left <span class="quiet">(log scale)</span></th>
      <th class="number">Actual</th><th class="number">Estimate <span class="quiet">(tick)</span></th><th class="number">Lookup</th>
    </tr></thead>
    <tbody>
      ${listed && html`<tr><td colspan="2">The whole lake</td>${filesLeft(totalFiles, undefined, totalFiles)}<td></td></tr>`}
      ${clauses.map((clause) => clauseRow(clause, totalFiles))}
      ${listed && html`<tr><th colspan="2">Kept</th>${filesLeft(totalFiles, estimatedFiles, keptFiles)}<td></td></tr>`}
    </tbody>
  </table></div>`;
}

function fileList(files: readonly string[]): Markup {
  const lines = files.slice(0, MAX_LISTED_FILES).map(printable);
  if (files.length > lines.length) lines.push(`… and ${count(files.length - lines.length)} more`);
  return html`<details><summary>${plural(files.length, 'kept file')}</summary><pre>${lines.join('\n')}</pre></details>`;
}

function amountRead(read: AmountsRead): Markup {
  const whole = Math.max(read.bytes, read.totalBytes);
  return html`<div class="bar">${stretch('kept', read.bytes, whole)}</div><p>${readLine(read)}</p>`;
}

function scanSection(scan: ScanReport): Markup {
  return html`<section>
    <p class="headline">${keptLine(scan)}</p>
    <p><code>${oneLine(scan.source, 300)}</code></p>
    ${scan.reason && warning(scan.reason)}
    ${scan.warnings.map(warning)}
    ${scan.totalFiles > 0 && lakeMap(scan)}
    ${scan.clauses.length > 0 && narrowing(scan)}
    ${scanNotes(scan).map((note) => html`<p>${note}</p>`)}
    ${scan.read && amountRead(scan.read)}
    ${scan.files.length > 0 && fileList(scan.files)}
  </section>`;
}

function timeSection(timings: Timings): Markup {
  const phases = PHASES.filter((phase) => timings[phase] > 0);
  const whole = Math.max(
    timings.total,
    sum(phases, (phase) => timings[phase]),
  );
  return html`<section>
    <p><b>${duration(timings.total)}</b> ${timings.execute > 0 ? 'in all' : 'to plan'}</p>
    <div class="bar">${phases.map((phase) => stretch(phase, timings[phase], whole))}</div>
    <p>${phases.map((phase) => key(phase, `${phase} ${duration(timings[phase])}`))}</p>
  </section>`;
}

function reportBody(report: QueryReport): Markup {
  const { reason, rewrittenSql } = report;
  return html`
    ${sqlBlock(report.sql)}
    ${reason && html`<section><p class="headline">Nothing skipped</p>${warning(reason)}</section>`}
    ${viewNotes(report).map((note) => html`<section><p>${printable(note)}</p></section>`)}
    ${report.scans.map(scanSection)}
    ${timeSection(report.timings)}
    ${rewrittenSql !== undefined && html`<details><summary>SQL given to DuckDB</summary>${sqlBlock(rewrittenSql)}</details>`}`;
}

export function reportHtml(report: QueryReport): string {
  return fragment(reportBody(report)).source;
}

export function reportPage(report: QueryReport): string {
  return `${page(`lakeskip: ${oneLine(report.sql, 80)}`, reportBody(report)).source}\n`;
}
