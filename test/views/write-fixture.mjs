// Writes a lake with array views, in the current format, to test/fixtures/views-<version>. Build first.
// A released version's fixture must never be written again: it stands for the views that users have.
import fs from 'node:fs';
import os from 'node:os';
import { fileURLToPath } from 'node:url';
import { DuckDBInstance } from '@duckdb/node-api';
import { wrap } from '../../dist/index.js';
import { FORMAT_VERSION } from '../../dist/views/store/descriptor.js';
import { editDescriptors, FIXTURE_DIR, FIXTURE_VIEWS, fixtureRows } from './fixture.cjs';

const target = fileURLToPath(new URL(`../fixtures/views-${FORMAT_VERSION}`, import.meta.url));
const dir = fs.realpathSync(fs.mkdtempSync(`${os.tmpdir()}/lakeskip-fixture-`));
process.chdir(dir);

const instance = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' });
const connection = await wrap(instance, { viewDir: 'views' }).connect();
await connection.run("SET TimeZone = 'UTC'");
for (const file of [0, 1, 2]) await connection.run(`COPY (${fixtureRows(file)}) TO 'f${file}.parquet'`);
for (const [name, [definition]] of Object.entries(FIXTURE_VIEWS))
  await connection.run(`CREATE ARRAY VIEW ${name} WITH (chunk_points = 24) AS ${definition}`);

editDescriptors('views', (text) => text.replaceAll(dir, FIXTURE_DIR));
fs.rmSync(target, { recursive: true, force: true });
fs.cpSync(dir, target, { recursive: true });
fs.rmSync(dir, { recursive: true });
