// Usage, in a project that has lakeskip and its native bitmaps: node forms.mjs [OTHER_NODE...]
// Runs skips.cjs through `require`, as an ES module, and as a bundle of each format, on each build of the bitmaps.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';

const source = fs.readFileSync(new URL('skips.cjs', import.meta.url), 'utf8');
fs.writeFileSync('skips.cjs', source);
fs.writeFileSync('skips.mjs', source.replace(/^const (.*) = require\((.*)\)/gm, 'import $1 from $2'));
// Arrow is an optional peer, which the project has done without so far.
fs.symlinkSync(path.join(import.meta.dirname, '../../node_modules/apache-arrow'), 'node_modules/apache-arrow');

// A deployed bundle has no package beside it but the driver, and so no native bitmaps.
const deployed = fs.mkdtempSync(path.join(os.tmpdir(), 'deployed-'));
process.on('exit', () => fs.rmSync(deployed, { recursive: true }));
fs.mkdirSync(`${deployed}/node_modules`);
fs.symlinkSync(path.resolve('node_modules/@duckdb'), `${deployed}/node_modules/@duckdb`);

const BUNDLES = { 'bundle.cjs': ['skips.cjs', 'cjs'], 'bundle.mjs': ['skips.mjs', 'esm'] };
for (const [outfile, [entry, format]] of Object.entries(BUNDLES)) {
  const settings = { bundle: true, platform: 'node', format, minify: true, external: ['@duckdb/node-api'] };
  const { warnings } = await build({ ...settings, entryPoints: [entry], outfile });
  assert.deepEqual(warnings, []);
  fs.copyFileSync(outfile, `${deployed}/${outfile}`);
}

const bundles = Object.keys(BUNDLES);
const native = ['skips.cjs', 'skips.mjs', ...bundles].map((file) => [file, 'native']);
const wasm = [['skips.cjs', 'wasm'], ['skips.mjs', 'wasm'], ...bundles.map((file) => [`${deployed}/${file}`, ''])];

async function run(node, [file, bitmaps]) {
  const { stdout } = await promisify(execFile)(node, [file], { env: { ...process.env, LAKESKIP_ROARING: bitmaps } });
  assert.equal(stdout, 'skipped\n');
  console.log(`${path.basename(file)} skips files with the ${bitmaps || 'bundled'} bitmaps, on ${node}`);
}

// The native build fits only the Node that installed it.
await Promise.all([...native, ...wasm].map((form) => run(process.execPath, form)));
for (const node of process.argv.slice(2)) await Promise.all(wasm.map((form) => run(node, form)));
