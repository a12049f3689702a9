import { pipeline } from 'node:stream/promises';
import type { DuckDBResult } from '@duckdb/node-api';
import { AsyncByteQueue, RecordBatchStreamWriter } from 'apache-arrow';
import { type ArrowOptions, toArrowBatches } from './batches.ts';

/** Arrow's own sink queues without bound. This one is emptied after each batch, so a slow reader slows the query. */
class Pieces extends AsyncByteQueue {
  readonly #pieces: Uint8Array[] = [];

  override write(piece: Uint8Array): void {
    this.#pieces.push(piece);
  }

  take(): Buffer {
    return Buffer.concat(this.#pieces.splice(0));
  }
}

async function* ipcBytes(result: DuckDBResult, options: ArrowOptions | undefined): AsyncGenerator<Buffer, void> {
  const pieces = new Pieces();
  const writer = new RecordBatchStreamWriter().reset(pieces);
  for await (const batch of toArrowBatches(result, options)) {
    writer.write(batch);
    yield pieces.take();
  }
  writer.finish();
  yield pieces.take();
}

/** Writes the unread rows of a result in Arrow's IPC streaming format, and leaves `out` open. */
export function writeIpc(result: DuckDBResult, out: NodeJS.WritableStream, options?: ArrowOptions): Promise<void> {
  return pipeline(ipcBytes(result, options), out, { end: false });
}
