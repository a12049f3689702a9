import type { Choice } from '../indexes/build/choice.ts';
import type { ColumnStatus, IndexStatus } from '../indexes/status.ts';
import { count, oneLine, printable, size } from './format.ts';
import { fragment, key, stretch } from './frame.ts';
import { html, type Markup } from './markup.ts';
import { columnLabel, folderSummary, statusFacts } from './summary.ts';

function freshness({ totalFiles, staleFiles }: IndexStatus): Markup {
  const indexed = totalFiles - staleFiles;
  return html`
    <div class="bar">${stretch('kept', indexed, totalFiles)}${stretch('stale', staleFiles, totalFiles)}</div>
    <p>${key('kept', `${count(indexed)} indexed`)}${staleFiles > 0 && key('stale', `${count(staleFiles)} stale`)}</p>`;
}

function columnTable(columns: readonly ColumnStatus[]): Markup {
  const largest = Math.max(...columns.map(({ bytes }) => bytes));
  const rows = columns.map(
    (column) => html`<tr>
      <td><code>${printable(columnLabel(column))}</code></td><td>${column.kind}</td><td class="number">${size(column.bytes)}</td>
      <td class="chart"><div class="bar">${stretch('kept', column.bytes, largest)}</div></td>
    </tr>`,
  );
  return html`<table>
    <thead><tr><th>Column</th><th>Kind</th><th class="number">Size</th><th></th></tr></thead>
    <tbody>${rows}</tbody>
  </table>`;
}

function choice({ column, kind, why }: Choice): Markup {
  return html`<p class="quiet">${printable(column)}: ${kind ?? 'not indexed'} (${printable(why)})</p>`;
}

export function statusHtml(status: IndexStatus): string {
  const each = status.sources?.map((source) => sourceHtml({ ...source, advice: [] }));
  return fragment(each ? html`${each}${sourceHtml(folderSummary(status))}` : sourceHtml(status)).source;
}

function sourceHtml(status: IndexStatus): Markup {
  const facts = statusFacts(status).map(([name, value]) => html`<tr><th>${name}</th><td>${printable(value)}</td></tr>`);
  return html`
    <p><code>${oneLine(status.source, 300)}</code></p>
    ${status.location !== undefined && freshness(status)}
    <table><tbody>${facts}</tbody></table>
    ${status.columns.length > 0 && columnTable(status.columns)}
    ${status.choices?.map(choice)}
    ${status.warnings.map((warning) => html`<p class="warning">${oneLine(warning, Infinity)}</p>`)}
    ${status.advice.map((advice) => html`<p>Advice: <code>${printable(advice)}</code></p>`)}`;
}
