// Writes a lake with every kind of index, in the current format, to test/fixtures/format-<version>. Build first.
// A released version's fixture must never be written again: it stands for the indexes that users have.
import fs from 'node:fs';
import { fileURLToPath } from 'node:url';
import { DuckDBInstance } from '@duckdb/node-api';
import { wrap } from '../../dist/index.js';
import { FORMAT_VERSION } from '../../dist/indexes/storage/format.js';

const FILES = 6;
const dir = fileURLToPath(new URL(`../fixtures/format-${FORMAT_VERSION}`, import.meta.url));
fs.rmSync(dir, { recursive: true, force: true });
fs.mkdirSync(dir, { recursive: true });

// These give the small lake what only a huge one has: roots with pages, and wide hashes.
const limits = { partEntries: 128, rootBuckets: 6, pageParts: 2, lakeRows: 10 ** 10 };
const db = wrap(await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' }), { limits });
const connection = await db.connect();
const select = `i AS id, md5(i::VARCHAR) AS token, 'city ' || i % 12 AS city, i % ${FILES} * 1000 + i AS reading,
  'item <' || i || '> shipped' AS message, if(i < ${FILES}, 'rare', 'common') AS tag, (i - 60) / 4 AS score,
  ((i - 60) / 4)::DECIMAL(9, 2) AS price, (i - 60)::HUGEINT::DECIMAL(30, 1) AS wide, DATE '2020-01-01' + i::INT AS day,
  TIMESTAMP '2020-01-01' + to_minutes(i) AS time, {'code': i} AS detail, [i, i + 600] AS codes`;
for (let file = 0; file < FILES; file++) {
  const rows = `SELECT ${select} FROM range(${file}, 120, ${FILES}) t(i)`;
  await connection.run(`COPY (${rows}) TO '${dir.replaceAll("'", "''")}/f${file}.parquet'`);
}
const columns = [
  ...['id', 'tag', 'score', 'price', 'wide', 'day', 'time', 'detail.code', 'codes'],
  { column: 'token', kind: 'hash' },
  { column: 'city', kind: 'files' },
  { column: 'reading', kind: 'ranges' },
  { column: 'message', kind: 'substring' },
];
await db.indexes.create(`${dir}/*.parquet`, { columns, materialize: 0.1 });
await db.indexes.vacuum(`${dir}/*.parquet`, { graceMs: 0 });
