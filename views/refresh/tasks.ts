import { groupBy } from '../../base/collections.ts';
import { at } from '../../base/errors.ts';
import type { ViewQuery } from '../bind.ts';
import { CHUNK } from '../pairs.ts';
import { planMaintenance } from '../plan/maintenance.ts';
import type { ChunkJoin } from '../plan/model.ts';
import type { RunSql } from '../run.ts';
import type { Descriptor } from '../store/descriptor.ts';
import type { Points } from './difference.ts';
import type { JoinTask, TaskGroup } from './executor.ts';
import { boxOf, chunksIn, spread } from './grid.ts';

const WINDOW = 4;
/**
 * The joins of the last `WINDOW` batches are stored in every descriptor, so only this many of each are kept, the
 * largest first.
 */
const REMEMBERED_JOINS = 1024;

type Counts = Map<number, { added: number; old: number }>;

/**
 * Lists a batch's joins of two chunks, and lets the maintenance planner share them among workers. `placement` only
 * feeds the next plan: no chunk really stays with a worker.
 */
export async function planTasks(
  run: RunSql,
  view: Descriptor,
  query: ViewQuery,
  points: Points,
  workers: number,
): Promise<{ groups: TaskGroup[]; placement: Descriptor['placement'] }> {
  const counts: Counts[] = [];
  for (const tables of points.arrays) {
    const own: Counts = new Map();
    for (const kind of ['added', 'old'] as const) {
      for (const [chunk, count] of tables[kind]
        ? await run(`SELECT ${CHUNK}, count(*) FROM ${tables[kind]} GROUP BY 1 ORDER BY 1 ASC`)
        : []) {
        own.set(Number(chunk), { added: 0, old: 0, ...own.get(Number(chunk)), [kind]: Number(count) });
      }
    }
    counts.push(own);
  }

  const past = view.placement?.workers === workers ? view.placement : { arrays: {}, views: {}, window: [] };
  const homes: Record<string, { size: number; home?: number }> = { ...past.arrays };
  const idOf = (array: number, chunk: number): string => `${array}:${chunk}`;
  for (const [array, own] of counts.entries()) {
    for (const [chunk, { added, old }] of own)
      homes[idOf(array, chunk)] = { ...homes[idOf(array, chunk)], size: added + old };
  }

  const second = at(query.tables, 1);
  const rebuilt = new Set(points.rebuilt);
  const addedLater = query.tables.slice(2).some(({ array }) => at(points.arrays, array).added);
  const tasks: JoinTask[] = [];
  const joins: ChunkJoin[] = [];
  for (const [left, anchors] of at(counts, 0)) {
    const near = spread(boxOf(view.grid, at(query.arrays, 0), left), second.reach, 1);
    for (const right of chunksIn(view.grid, at(query.arrays, second.array), near, at(counts, second.array))) {
      const others = at(counts, second.array).get(right) ?? { added: 0, old: 0 };
      if (anchors.added + others.added === 0 && !rebuilt.has(left) && !addedLater) continue;
      tasks.push({ left, right });
      const [size, otherSize] = [anchors.added + anchors.old, others.added + others.old];
      const result = rebuilt.has(left) ? size : Math.min(size, anchors.added + others.added);
      joins.push({
        left: idOf(0, left),
        right: idOf(second.array, right),
        view: String(left),
        work: size + otherSize,
        result,
      });
    }
  }

  const plan = planMaintenance({
    workers,
    chunks: new Map(Object.entries(homes)),
    views: new Map(Object.entries<number>(past.views)),
    joins,
    window: past.window,
  });
  const byWorker = groupBy(tasks.keys(), (task) => at(plan.joins, task));
  const merged = groupBy(new Set(tasks.map(({ left }) => left)), (chunk) => plan.views.get(String(chunk)));
  const groups = Array.from({ length: workers }, (_, worker) => ({
    worker,
    joins: (byWorker.get(worker) ?? []).map((task) => at(tasks, task)),
    viewChunks: merged.get(worker) ?? [],
  }));
  const placement = {
    workers,
    arrays: Object.fromEntries([...plan.homes].map(([id, home]) => [id, { size: homes[id]?.size ?? 0, home }])),
    views: Object.fromEntries(plan.views),
    window: [joins.toSorted((a, b) => b.work - a.work).slice(0, REMEMBERED_JOINS), ...past.window].slice(0, WINDOW),
  };
  return { groups, placement };
}
