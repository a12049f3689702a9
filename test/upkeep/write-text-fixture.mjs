// Writes lakes of CSV and JSON with their indexes, in the current format, to test/fixtures/format-<version>-text.
// Build first. A released version's fixture must never be written again: it stands for the indexes that users have.
import fs from 'node:fs';
import { fileURLToPath } from 'node:url';
import { DuckDBInstance } from '@duckdb/node-api';
import { wrap } from '../../dist/index.js';
import { FORMAT_VERSION } from '../../dist/indexes/storage/format.js';

const dir = fileURLToPath(new URL(`../fixtures/format-${FORMAT_VERSION}-text`, import.meta.url));
fs.rmSync(dir, { recursive: true, force: true });
fs.mkdirSync(dir, { recursive: true });
for (let file = 0; file < 4; file++) {
  const ids = [file, file + 4];
  const line = (id) => `${JSON.stringify({ id, day: `2020-01-1${id}`, ...(file > 1 ? { late: `t${id}` } : {}) })}\n`;
  fs.writeFileSync(`${dir}/f${file}.jsonl`, ids.map(line).join(''));
  fs.writeFileSync(
    `${dir}/f${file}.csv`,
    `id,size\n${ids.map((id) => `${id},${id + (file > 1 ? 0.5 : 0)}\n`).join('')}`,
  );
}
fs.writeFileSync(`${dir}/torn.jsonl`, '{"id": 8, "day": "2020-01-18"}\n{"id": ');

process.chdir(dir);
const db = wrap(await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' }));
await db.indexes.create('*.csv', { columns: ['id'] });
await db.indexes.create("read_json('*.jsonl', union_by_name = true)", { columns: ['id'], skipUnreadable: true });
await db.indexes.create("read_json_objects('f*.jsonl')", { columns: ["json ->> 'id'"] });

// DuckDB's message names the file by its whole path, which is not to be kept.
const { seal } = await import('../../dist/lake/stores/sealed.js');
for (const name of fs.readdirSync('_lakeskip/notes')) {
  const text = fs.readFileSync(`_lakeskip/notes/${name}`, 'utf8').replaceAll(`${dir}/`, '');
  const note = JSON.parse(text.slice(text.indexOf('\n')));
  fs.writeFileSync(`_lakeskip/notes/${name}`, seal('unreadable', 1, note));
}
