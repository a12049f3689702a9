// Checks that imports between folders run one way, and that no files import each other in a cycle.
// Imports of types count too: a reader has to follow those as well.
import fs from 'node:fs';
import path from 'node:path';

/** Each may import from itself and from those before it. A folder's own files come after its listed subfolders. */
const LAYERS = `
  base duckdb sql
  lake/paths lake/stores lake/listing lake/reading lake
  estimators planner
  indexes/keys indexes/kinds indexes/parquet indexes/storage indexes/lookup indexes/cache indexes/build indexes
  query views spark display connector advisor adapters index.ts cli`
  .trim()
  .split(/\s+/);
const NOT_SOURCE = new Set(['node_modules', 'dist', 'test', 'examples', 'bench']);
const RELATIVE_IMPORT = /(?:^(?:import|export)\b[^;'"`]*?\bfrom\s*|^import\s*|\bimport\(\s*)'(\.{1,2}\/[^']+)'/gm;

const root = process.argv[2] ?? path.join(import.meta.dirname, '..');
const problems = [];

function sourceFiles(folder) {
  return fs.readdirSync(path.join(root, folder), { withFileTypes: true }).flatMap((entry) => {
    const name = path.posix.join(folder, entry.name);
    if (entry.name.startsWith('.') || NOT_SOURCE.has(name)) return [];
    return entry.isDirectory() ? sourceFiles(name) : name.endsWith('.ts') ? [name] : [];
  });
}

function importsOf(file) {
  const matches = fs.readFileSync(path.join(root, file), 'utf8').matchAll(RELATIVE_IMPORT);
  return [...new Set(Array.from(matches, ([, target]) => path.posix.join(path.posix.dirname(file), target)))];
}

const graph = new Map(sourceFiles('.').map((file) => [file, importsOf(file)]));

/** Where the subfolders of a folder are layers, a new one must be given its place too. */
function layerOf(file) {
  const [top, second, ...rest] = file.split('/');
  const isDivided = rest.length > 0 && LAYERS.some((layer) => layer.startsWith(`${top}/`));
  return LAYERS.indexOf(isDivided ? `${top}/${second}` : top);
}

for (const [file, targets] of graph) {
  if (layerOf(file) < 0) problems.push(`${file} is in no layer; add its folder to scripts/check-imports.mjs`);
  for (const target of targets) {
    if (!graph.has(target)) problems.push(`${file} imports ${target}, which is not a source file`);
    else if (layerOf(target) > layerOf(file)) problems.push(`${file} imports ${target}, from a higher layer`);
  }
}

const finished = new Set();
function findCycles(file, trail) {
  if (finished.has(file)) return;
  if (trail.includes(file)) {
    problems.push(`cycle: ${[...trail.slice(trail.indexOf(file)), file].join(' -> ')}`);
    return;
  }
  for (const target of graph.get(file) ?? []) findCycles(target, [...trail, file]);
  finished.add(file);
}
for (const file of graph.keys()) findCycles(file, []);

if (problems.length > 0) {
  console.error(`${problems.join('\n')}\n\nThe layers, from low to high: ${LAYERS.join(' < ')}`);
  process.exitCode = 1;
}
