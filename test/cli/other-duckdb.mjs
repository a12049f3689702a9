// For `node --import`: makes a spawned process load the driver from LAKESKIP_DUCKDB, as jest.config.js does for tests.
import Module, { register } from 'node:module';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { isMainThread } from 'node:worker_threads';

const folder = process.env.LAKESKIP_DUCKDB;

// Node loads this file again, on a thread of its own, to get the hook below.
if (folder && isMainThread) {
  register(import.meta.url);
  // That hook does not reach `require`, by which the command loads the driver.
  const resolveFilename = Module._resolveFilename;
  Module._resolveFilename = (request, ...rest) =>
    resolveFilename(request === '@duckdb/node-api' ? path.resolve(folder, 'node_modules', request) : request, ...rest);
}

export function resolve(specifier, context, next) {
  if (!specifier.startsWith('@duckdb/')) return next(specifier, context);
  return next(specifier, { ...context, parentURL: pathToFileURL(path.resolve(folder, 'package.json')).href });
}
