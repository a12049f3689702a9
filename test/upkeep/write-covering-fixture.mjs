// Writes a small lake with a covering index to test/fixtures/format-<version>-covering.
// Build first. A released version's fixture must never be written again: it stands for the indexes that users have.
import fs from 'node:fs';
import { fileURLToPath } from 'node:url';
import { DuckDBInstance } from '@duckdb/node-api';
import { wrap } from '../../dist/index.js';
import { FORMAT_VERSION } from '../../dist/indexes/storage/format.js';

const dir = fileURLToPath(new URL(`../fixtures/format-${FORMAT_VERSION}-covering`, import.meta.url));
fs.rmSync(dir, { recursive: true, force: true });
fs.mkdirSync(dir, { recursive: true });
process.chdir(dir);
const db = wrap(await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' }));
const connection = await db.connect();
const select =
  "i % 4 AS k, (i / 4)::DECIMAL(9, 2) AS amount, nullif('n' || i, 'n5') AS note, DATE '2026-01-01' + i::INTEGER AS day";
for (const file of [0, 1, 2])
  await connection.run(`COPY (SELECT ${select} FROM range(${file}, 30, 3) t(i)) TO 'f${file}.parquet'`);
await db.indexes.create('*.parquet', { columns: [{ column: 'k', include: ['amount', 'note', 'day'] }] });
