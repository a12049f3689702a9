// Replaces the entry points that `tsc` wrote to dist/ by bundles, since Node takes about a millisecond for each module
// that it loads. Only the bundles and the declarations are published. The other files of dist/ stay for the tests and the
// benchmark, but hold copies of their own of every class and cache.
import fs from 'node:fs';
import path from 'node:path';
import { build } from 'esbuild';

process.chdir(path.join(import.meta.dirname, '..'));
const manifest = JSON.parse(fs.readFileSync('package.json', 'utf8'));
const LAUNCHER = manifest.bin.lakeskip;

const sourceOf = (file) => path.relative('dist', file).replace(/\.js$/, '.ts');

/** esbuild drops the unused parts of zod, such as its 50 languages, only if it is imported as a namespace. */
const zodAsNamespace = {
  name: 'zod-as-namespace',
  setup({ onLoad }) {
    onLoad({ filter: /\.ts$/ }, ({ path: file }) => ({
      contents: fs.readFileSync(file, 'utf8').replace("import { z } from 'zod'", "import * as z from 'zod'"),
      loader: 'ts',
    }));
  },
};

/** The command reads the WebAssembly bitmaps from their own file, for which it needs no loader of ES modules. */
const requiredBitmaps = {
  name: 'required-bitmaps',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^roaring-wasm\/browser$/ }, ({ path: name }) => ({ path: name, namespace: 'required' }));
    onLoad({ filter: /./, namespace: 'required' }, () => ({ contents: "module.exports = require('roaring-wasm');" }));
  },
};

// spark/application.ts and cli/main.ts look for files two folders up, so their bundles lie one folder below dist/.
const shared = {
  bundle: true,
  platform: 'node',
  target: 'node20',
  metafile: true,
  legalComments: 'none',
  logLevel: 'warning',
  external: [...Object.keys({ ...manifest.peerDependencies, ...manifest.optionalDependencies }), 'roaring-wasm'],
};

/** All entry points of the library are one build, so they share one copy of each module. */
const library = {
  ...shared,
  entryPoints: Object.values(manifest.exports).flatMap((entry) => (entry.default ? sourceOf(entry.default) : [])),
  format: 'esm',
  splitting: true,
  outbase: '.',
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  plugins: [zodAsNamespace],
};

/**
 * The command is a process of its own, so it shares nothing with the library. It is CommonJS, because `import` takes
 * twice as long as `require` for the driver. A module behind an `import()` is still run only when it is asked for.
 */
const command = {
  ...shared,
  entryPoints: ['cli/main.ts'],
  format: 'cjs',
  outfile: 'dist/cli/main.cjs',
  define: { 'import.meta.url': 'bundleUrl' },
  banner: { js: "'use strict';\nconst bundleUrl = require('node:url').pathToFileURL(__filename).href;" },
  plugins: [zodAsNamespace, requiredBitmaps],
};

function licencesOf(results) {
  const inputs = results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
  const folders = new Set(inputs.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
  return [...folders].sort().map((folder) => {
    const file = fs.readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
    return `${folder.replace(/^.*node_modules\//, '')}\n\n${fs.readFileSync(path.join(folder, file), 'utf8')}`;
  });
}

fs.rmSync('dist/chunks', { recursive: true, force: true });
const licences = licencesOf(await Promise.all([build(library), build(command)]));
fs.writeFileSync('dist/LICENSES.txt', `The bundles hold code of these packages.\n\n${licences.join('\n\n')}`);

// Both ways to start the command lead to its bundle. After `tsc` alone, both lead to the single modules.
fs.writeFileSync(LAUNCHER, fs.readFileSync(LAUNCHER, 'utf8').replace(/void import\(.*\)/, "require('./main.cjs')"));
fs.writeFileSync('dist/cli/main.js', "#!/usr/bin/env node\nimport './bin.cjs';\n");
