import type { DuckDBConnection } from '@duckdb/node-api';
import { giveWay } from '../../base/turns.ts';
import { type Bound, resultOf } from '../../duckdb/engine.ts';

/** Reads numeric columns without NULLs into typed arrays of the same types. */
export async function readColumns<Arrays extends (Float64Array | Uint32Array | BigInt64Array)[]>(
  connection: DuckDBConnection,
  sql: string,
  parameters: readonly Bound[],
  allocate: (rows: number) => [...Arrays],
): Promise<Arrays> {
  const result = await resultOf(connection, sql, parameters);
  const arrays = allocate(result.rowCount);
  let offset = 0;
  for (let index = 0; index < result.chunkCount; index++) {
    await giveWay();
    const chunk = result.getChunk(index);
    const { rowCount } = chunk;
    for (const [column, array] of arrays.entries()) {
      const vector = chunk.getColumnVector(column);
      // The driver keeps a numeric vector's values in a typed array, which copies far faster than item by item.
      const { items } = vector as { items?: unknown };
      if (items?.constructor === array.constructor)
        array.set((items as typeof array).subarray(0, rowCount) as never, offset);
      else for (let row = 0; row < rowCount; row++) array[offset + row] = vector.getItem(row) as never;
    }
    offset += rowCount;
  }
  return arrays;
}
