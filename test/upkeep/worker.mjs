// Makes calls on `db.indexes`. With `killAt`, it is killed just before that change to the index's folder.
import fs from 'node:fs';
import { DuckDBInstance } from '@duckdb/node-api';
import { wrap } from '../../dist/index.js';

const { glob, calls, killAt, limits } = JSON.parse(process.argv[2]);

let step = 0;
for (const name of ['rename', 'rm']) {
  const original = fs.promises[name];
  fs.promises[name] = (path, ...rest) => {
    if (path.includes('_lakeskip') && step++ === killAt) process.kill(process.pid, 'SIGKILL');
    return original(path, ...rest);
  };
}

const db = wrap(await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' }), { limits });
for (const [method, options] of calls) await db.indexes[method](glob, options);
