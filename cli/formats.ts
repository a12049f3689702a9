import { type DuckDBResult, DuckDBResultReader, ResultReturnType } from '@duckdb/node-api';
import { at, LakeskipError } from '../base/errors.ts';
import { resultText } from '../display/result-table.ts';
import { write } from './output.ts';
import { csvField, csvValue, jsonValue, spreadsheetField } from './values.ts';

export type Format = 'table' | 'csv' | 'json' | 'arrow';

type ResultWriter = (result: DuckDBResult, signal: AbortSignal) => Promise<void>;

interface FormatOptions {
  readonly escapeFormulas?: boolean;
  readonly allowUntestedDuckdb?: boolean;
}

/** Each format gives its writer, or says why it cannot be used here. */
export const FORMATS: Readonly<Record<Format, (options: FormatOptions) => Promise<ResultWriter>>> = {
  table: async () => writeTable,
  csv:
    async ({ escapeFormulas }) =>
    (result, signal) =>
      writeCsv(result, escapeFormulas ? spreadsheetField : csvField, signal),
  json: async () => writeJson,
  arrow: loadArrowWriter,
};

async function writeTable(result: DuckDBResult): Promise<void> {
  if (result.returnType === ResultReturnType.NOTHING) return;
  const reader = new DuckDBResultReader(result);
  await reader.readAll();
  await write(`${resultText(reader)}\n`);
}

async function writeCsv(result: DuckDBResult, field: (text: string) => string, signal: AbortSignal): Promise<void> {
  const types = result.columnTypes();
  await write(`${result.columnNames().map(field).join(',')}\n`, signal);
  for await (const rows of result.yieldRows()) {
    const lines = rows.map(
      (row) => `${row.map((value, column) => csvValue(value, at(types, column), field)).join(',')}\n`,
    );
    await write(lines.join(''), signal);
  }
}

async function writeJson(result: DuckDBResult, signal: AbortSignal): Promise<void> {
  const types = result.columnTypes();
  const keys = result.deduplicatedColumnNames().map((name) => JSON.stringify(name));
  let separator = '';
  await write('[', signal);
  for await (const rows of result.yieldRows()) {
    const objects = rows.map(
      (row) => `{${row.map((value, column) => `${keys[column]}:${jsonValue(value, at(types, column))}`).join(',')}}`,
    );
    await write(separator + objects.join(',\n'), signal);
    separator = ',\n';
  }
  await write(']\n', signal);
}

async function loadArrowWriter({ allowUntestedDuckdb }: FormatOptions): Promise<ResultWriter> {
  if (process.stdout.isTTY) throw new LakeskipError('bad-input', 'Arrow output is binary: send it to a file or pipe');
  const { writeIpc } = await import('../adapters/arrow/ipc.ts').catch((cause: NodeJS.ErrnoException) => {
    if (!cause.code?.endsWith('MODULE_NOT_FOUND')) throw cause;
    throw new LakeskipError('missing-dependency', 'Arrow output needs a package: npm install apache-arrow', { cause });
  });
  return (result) => writeIpc(result, process.stdout, { allowUntestedDuckDB: allowUntestedDuckdb });
}
