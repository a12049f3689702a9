// For `node --import`: appends the URL of every module that the process loads to the file named by MODULE_LOG.
import fs from 'node:fs';
import { register } from 'node:module';
import { isMainThread } from 'node:worker_threads';

// Node loads this file again, on a thread of its own, to get the hook below.
if (isMainThread) register(import.meta.url);

export function load(url, context, next) {
  fs.appendFileSync(process.env.MODULE_LOG, `${url}\n`);
  return next(url, context);
}
