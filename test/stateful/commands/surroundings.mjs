import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { Difference, outcomeOf } from '../outcome.mjs';
import { command, key, lake, source, spareKey } from './command.mjs';

/** A locked configuration would keep the world from emptying DuckDB's file caches after a move. */
const isUnlocked = (world) => !world.isLocked;
const isUnconfined = (world) => !world.isSandboxed;

async function isReadable(world, glob) {
  await world.clearFileCaches();
  const { error } = await outcomeOf(() => world.plain.runAside(`SELECT count(*) FROM '${glob}'`));
  return error === undefined;
}

/** Only the wrapped side has indexes. A refresh must work exactly where plain DuckDB may read the lake. */
async function refresh(world, name) {
  const glob = world.lakes.glob(name);
  const isAllowed = !world.isSandboxed || (await isReadable(world, glob));
  world.note(`indexes.refresh('${glob}')`);
  const { error } = await outcomeOf(() => world.wrapped.db.indexes.refresh(glob));
  if (isAllowed && error) throw new Difference(`the refresh failed: ${error}`);
  if (!isAllowed && !error) throw new Difference('a lake that DuckDB may not read was refreshed');
}

function change(world, { lake, how, firstKey }) {
  world.lastFilters.add(`WHERE k = ${firstKey}`);
  world.move(`${how} ${lake}/lake/last.parquet (keys from ${firstKey})`, () => world.lakes.change(lake, how, firstKey));
}

export const files = [
  command(
    'changeFile',
    { lake, how: fc.constantFrom('overwrite', 'rename', 'link', 'delete'), firstKey: spareKey },
    change,
    isUnlocked,
  ),
  command('refresh', { lake }, (world, drawn) => refresh(world, drawn.lake)),
];

export const links = [
  command(
    'moveLink',
    { lake },
    (world, drawn) => world.move(`point ./current to ${drawn.lake}/lake`, () => world.lakes.link(drawn.lake)),
    isUnlocked,
  ),
];

export const folders = [
  command(
    'changeFolder',
    { lake },
    (world, drawn) => world.move(`chdir ./${drawn.lake}`, () => world.lakes.enter(drawn.lake)),
    isUnlocked,
  ),
];

/** Under each of these, DuckDB's file cache may serve old bytes. A setting that a version lacks fails on both sides. */
const CACHE_SETTINGS = ['cache_local_files = true', "validate_external_file_cache = 'NO_VALIDATION'"];

export const fileCache = [
  command('setFileCache', { setting: fc.constantFrom(...CACHE_SETTINGS) }, (world, { setting }) =>
    world.run(`SET GLOBAL ${setting}`),
  ),
  command(
    'readAndOverwrite',
    { lake, firstKey: spareKey, isRefreshed: fc.boolean() },
    async (world, drawn) => {
      await world.run(`SELECT sum(k) FROM '${world.lakes.glob(drawn.lake)}'`);
      change(world, { ...drawn, how: 'overwrite' });
      if (drawn.isRefreshed) await refresh(world, drawn.lake);
    },
    isUnlocked,
  ),
];

export const sandbox = [
  command(
    'confine',
    { allowed: fc.uniqueArray(lake), isLocked: fc.boolean() },
    async (world, { allowed, isLocked }) => {
      // A link to a forbidden spare file would fail in plain DuckDB, while an error in a skipped file need not surface.
      const folders = [...allowed, 'spare'].map((name) => `'${world.lakes.folder(name)}'`);
      const lock = isLocked ? '; SET lock_configuration = true' : '';
      const { error } = await world.run(
        `SET allowed_directories = [${folders}]; SET enable_external_access = false${lock}`,
      );
      if (!error) Object.assign(world, { isSandboxed: true, isLocked });
    },
    isUnconfined,
  ),
  command('explain', { source, key }, async (world, drawn) => {
    const glob = world.lakes.glob(drawn.source);
    const sql = `FROM '${glob}' WHERE k = ${drawn.key}`;
    const isAllowed = !world.isSandboxed || (await isReadable(world, glob));
    world.note(`explain: ${sql}`);
    const { value } = await outcomeOf(() => world.wrapped.connection.explain(sql));
    if (!isAllowed && /f\d\d\.parquet/.test(JSON.stringify(value ?? {})))
      throw new Difference('explain names a file that DuckDB may not read');
  }),
];

export const closing = [
  command('reopen', { pauseMs: fc.nat(30) }, async (world, drawn) => {
    world.note(`wait ${drawn.pauseMs} ms`);
    await sleep(drawn.pauseMs);
    await world.reopen({ mustRelease: true });
  }),
];

/** The refresh may finish or fail, but it must end, and must not keep the database open. */
export const closingInRefresh = [
  command(
    'reopenInRefresh',
    { lake, firstKey: spareKey, pauseMs: fc.nat(80) },
    async (world, drawn) => {
      await world.closeAppender();
      change(world, { ...drawn, how: 'rename' });
      const glob = world.lakes.glob(drawn.lake);
      world.note(`start indexes.refresh('${glob}'), and wait ${drawn.pauseMs} ms`);
      const refreshing = outcomeOf(() => world.wrapped.db.indexes.refresh(glob));
      await sleep(drawn.pauseMs);
      await world.reopen({ mustRelease: true, background: refreshing });
    },
    isUnlocked,
  ),
];
