import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { wrap } from '../../index.ts';
import { FORMAT_VERSION, rootSchema, segmentSchema } from '../../indexes/storage/format.ts';
import { unseal } from '../../lake/stores/sealed.ts';
import { contentOf, createInstance } from '../support/lake.ts';

const cluster = process.env.LAKESKIP_SPARK_CLUSTER;

export async function open(options = {}) {
  const instance = await createInstance();
  const db = wrap(instance, { strategy: 'tightest', cache: false, ...options });
  return { instance, db, plain: await instance.connect(), connection: await db.connect() };
}

export async function answer(connection, sql) {
  return contentOf(await connection.runAndReadAll(sql));
}

export function filesBelow(dir) {
  const entries = fs.existsSync(dir) ? fs.readdirSync(dir, { recursive: true, withFileTypes: true }) : [];
  return entries.filter((entry) => entry.isFile()).map((entry) => `${entry.parentPath}/${entry.name}`);
}

/** Every index below a folder: its entries in their stored order, and all of its root and pages that is not estimated. */
export async function storedIn(dir, connection) {
  const document = (kind, schema, path) => unseal(kind, FORMAT_VERSION, schema, fs.readFileSync(path)).document;
  const found = {};
  for (const path of filesBelow(dir).filter((file) => file.endsWith('segment'))) {
    const { indexes, files, physicalRows } = document('segment', segmentSchema, path);
    const blob = ({ name }) => path.replace(/catalog\/[^/]+$/, `data/${name}`);
    const exact = (root) => ({ ...document('root', rootSchema, blob(root)), distinct: undefined, scatter: undefined });
    for (const { column, tuning, root, pages = [], parts } of indexes) {
      const entries = await answer(
        connection,
        `SELECT file_index, count(*), sum(hash(file_row_number, t)), typeof(any_value(t))
         FROM read_parquet([${parts.map((part) => `'${blob(part)}'`)}]) t GROUP BY 1`,
      );
      found[`${column} from ${files.path[0]}`] = {
        rows: files.rows,
        physicalRows,
        tuning,
        root: exact(root),
        pages: pages.map(exact),
        parts: parts.map(({ name }) => name.split('/')[1]),
        entries: entries.rows,
      };
    }
  }
  return found;
}

export function masterLog() {
  return fs.readFileSync(`${cluster}/master.log`, 'utf8');
}

export function applications() {
  return masterLog().match(/Registered app/g)?.length ?? 0;
}

/**
 * Runs some work, and kills a worker with its executor in the middle of a task, once that executor has finished
 * `after` others. It fails if there was no such moment.
 */
export async function withWorkerKilled(after, work) {
  const logs = () =>
    ['worker1', 'worker2'].flatMap((worker) =>
      filesBelow(`${cluster}/${worker}`)
        .filter((path) => path.endsWith('/stderr'))
        .map((path) => ({ worker, path })),
    );
  const earlier = new Set(logs().map(({ path }) => path));
  const isBusy = ({ path }) => {
    const log = earlier.has(path) ? '' : fs.readFileSync(path, 'utf8');
    const [started, finished] = [/Running task/g, /Finished task/g].map((line) => log.match(line)?.length ?? 0);
    return finished >= after && started > finished;
  };
  let isOver = false;
  const running = work().finally(() => {
    isOver = true;
  });
  running.catch(() => undefined);
  let victim;
  while (!isOver && !victim) {
    await sleep(50);
    victim = logs().find(isBusy);
  }
  if (victim) process.kill(-Number(fs.readFileSync(`${cluster}/${victim.worker}.pid`, 'utf8')), 'SIGKILL');
  const value = await running;
  expect(victim).toBeDefined();
  return value;
}
