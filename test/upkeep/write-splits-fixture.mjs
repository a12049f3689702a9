// Writes a CSV and a JSON Lines file with their indexes and tiny splits to test/fixtures/format-<version>-splits.
// Build first. A released version's fixture must never be written again: it stands for the indexes that users have.
import fs from 'node:fs';
import { fileURLToPath } from 'node:url';
import { DuckDBInstance } from '@duckdb/node-api';
import { wrap } from '../../dist/index.js';
import { FORMAT_VERSION } from '../../dist/indexes/storage/format.js';

const dir = fileURLToPath(new URL(`../fixtures/format-${FORMAT_VERSION}-splits`, import.meta.url));
fs.rmSync(dir, { recursive: true, force: true });
fs.mkdirSync(dir, { recursive: true });
const ids = [...Array(60).keys()];
fs.writeFileSync(`${dir}/a.csv`, `id;note\n${ids.map((id) => `${id};"line\n${id}"\n`).join('')}`);
fs.writeFileSync(`${dir}/a.jsonl`, ids.map((id) => `${JSON.stringify({ id, note: `n${id}` })}\n`).join(''));

process.chdir(dir);
const instance = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' });
const db = wrap(instance, { limits: { splitBytes: 64 } });
for (const name of ['a.csv', 'a.jsonl']) await db.indexes.create(name, { columns: ['id'] });
