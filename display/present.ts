import type { InspectOptions } from 'node:util';
import type { DuckDBResultReader } from '@duckdb/node-api';
import type { QueryReport } from '../base/report.ts';
import type { IndexStatus } from '../indexes/status.ts';
import { reportHtml } from './report-html.ts';
import { resultHtml, resultText } from './result-table.ts';
import { statusHtml } from './status-html.ts';
import { reportText, statusText } from './text.ts';

const JUPYTER = Symbol.for('Jupyter.display');
const INSPECT = Symbol.for('nodejs.util.inspect.custom');

interface Tslab {
  readonly display: { html(source: string): void };
}

/** tslab has no display protocol: it logs a cell's last value. Its kernel leaves its `require` in this global. */
function tslab(): Tslab | undefined {
  return (globalThis as { __tslab__?: { require(name: string): Tslab } }).__tslab__?.require('tslab');
}

/** Properties that neither JSON, a spread nor a deep comparison sees. They are shared, and render only when asked. */
function hidden(methods: object): PropertyDescriptorMap {
  const descriptor = (key: string | symbol): PropertyDescriptor => ({
    value: Reflect.get(methods, key),
    configurable: true,
    writable: true,
  });
  return Object.fromEntries(Reflect.ownKeys(methods).map((key) => [key, descriptor(key)]));
}

function hooks<T>(text: (value: T) => string, html: (value: T) => string) {
  const notebook = {
    [JUPYTER](this: T): Record<string, string> {
      return { 'text/html': html(this), 'text/plain': text(this) };
    },
  };
  const printed = {
    ...notebook,
    toString(this: T): string {
      return text(this);
    },
    [INSPECT](this: T, depth: number | null, options: InspectOptions): string {
      const kernel = depth === options.depth ? tslab() : undefined;
      kernel?.display.html(html(this));
      return kernel ? '' : text(this);
    },
  };
  return { notebook: hidden(notebook), printed: hidden(printed) };
}

const REPORT = hooks(reportText, reportHtml);
const STATUS = hooks(statusText, statusHtml);
const READER = hooks(resultText, resultHtml);

export function presentReport(report: QueryReport): QueryReport {
  return Object.defineProperties(report, REPORT.printed);
}

export function presentStatus(status: IndexStatus): IndexStatus {
  return Object.defineProperties(status, STATUS.printed);
}

/** Outside notebooks a reader prints as the driver's own does. */
export function presentReader(reader: DuckDBResultReader): DuckDBResultReader {
  return Object.defineProperties(reader, '__tslab__' in globalThis ? READER.printed : READER.notebook);
}
