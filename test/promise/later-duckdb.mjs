// For `node --import`: makes the driver report a version of DuckDB that does not exist yet.
import { createRequire } from 'node:module';
import path from 'node:path';

const from = createRequire(path.resolve(process.env.LAKESKIP_DUCKDB ?? '.', 'package.json'));
const bindings = createRequire(from.resolve('@duckdb/node-api'))('@duckdb/node-bindings');
const file = createRequire(from.resolve('@duckdb/node-api')).resolve('@duckdb/node-bindings');
const [major] = bindings.library_version().split('.');
from.cache[file].exports = {
  ...Object.fromEntries(Object.getOwnPropertyNames(bindings).map((name) => [name, bindings[name]])),
  library_version: () => `${major}.99.0`,
};
