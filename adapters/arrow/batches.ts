import type { DuckDBResult } from '@duckdb/node-api';
import { makeData, RecordBatch, Schema, Struct, Table } from 'apache-arrow';
import { LakeskipError } from '../../base/errors.ts';
import { UNTESTED_DUCKDB } from '../../duckdb/version.ts';
import { chunksOf } from '../chunks.ts';
import { membersOf } from './encoders.ts';
import { native } from './native.ts';
import { fieldOf } from './nested.ts';
import { firstSlots, select } from './selection.ts';

export interface ArrowOptions {
  /** Reads DuckDB's memory even on a minor version that lakeskip was not tested on. If its layout changed, that can crash. */
  readonly allowUntestedDuckDB?: boolean | undefined;
}

/** apache-arrow confuses columns of one name. The driver's `a:1` for a second `a` can be taken too. */
function distinctNames(result: DuckDBResult): string[] {
  const names = new Set<string>();
  for (let name of result.deduplicatedColumnNames()) {
    while (names.has(name)) name += ':1';
    names.add(name);
  }
  return [...names];
}

/**
 * The unread rows of a result as Arrow record batches, one for each of DuckDB's chunks. A result from `stream` is
 * fetched as the batches are taken. Without rows there is one empty batch, which carries the schema.
 */
export async function* toArrowBatches(result: DuckDBResult, options?: ArrowOptions): AsyncGenerator<RecordBatch, void> {
  if (typeof result?.fetchChunk !== 'function') {
    throw new LakeskipError(
      'bad-input',
      'Expected the DuckDBResult of `await connection.run(...)` or `await connection.stream(...)`, not a reader or a promise.',
    );
  }
  if (UNTESTED_DUCKDB && options?.allowUntestedDuckDB !== true) {
    throw new LakeskipError(
      'missing-dependency',
      `The Arrow export reads DuckDB's memory, but ${UNTESTED_DUCKDB}. Upgrade lakeskip, or set allowUntestedDuckDB (--allow-untested-duckdb).`,
    );
  }
  const columns = membersOf(distinctNames(result), result.columnTypes());
  const schema = new Schema(columns.map((column) => fieldOf(column)));
  const type = new Struct(schema.fields);
  const batchOf = (chunk: ReturnType<typeof native.create_data_chunk>, length: number): RecordBatch => {
    const slots = firstSlots(length);
    const children = columns.map(({ encoder }, column) =>
      encoder.encode(select(native.data_chunk_get_vector(chunk, column), length, slots)),
    );
    return new RecordBatch(schema, makeData({ type, length, nullCount: 0, children }));
  };
  let empty = true;
  for await (const { chunk, rowCount } of chunksOf(result)) {
    empty = false;
    yield batchOf(chunk, rowCount);
  }
  if (empty) {
    const types = columns.map((_, column) => result.columnLogicalType(column).logical_type);
    yield batchOf(native.create_data_chunk(types), 0);
  }
}

/** The unread rows of a result as an Arrow table, which outlives the result and its connection. */
export async function toArrowTable(result: DuckDBResult, options?: ArrowOptions): Promise<Table> {
  const batches: RecordBatch[] = [];
  for await (const batch of toArrowBatches(result, options)) batches.push(batch);
  return new Table(batches);
}
