import fs from 'node:fs';
import path from 'node:path';
import {
  atMost,
  createWrapped,
  heading,
  lakeAt,
  megabytes,
  ms,
  number,
  race,
  scaled,
  scratchDir,
  seconds,
  table,
  targets,
  timed,
  wantsQuery,
} from '../harness.mjs';
import { casesOn, eventsLake, growth, INDEXED, lakeskipOn, QUERIES, queryMemory } from '../lib/events.mjs';

const ROUNDS = 31;
const REFRESHES = scaled(100);
const MANY_SEGMENTS = scaled(2000);
const FEW_SEGMENTS = 20;

/** Builds an index in a folder of its own. `more(db)` may go on with it, and returns the last status. */
async function build(label, lake, wrapOptions, more) {
  console.error(`building: ${label}`);
  const indexDir = scratchDir();
  const db = await createWrapped({ indexDir, ...wrapOptions });
  const { ms, value } = await timed(async () => {
    const created = await db.indexes.create(lake.glob, { columns: INDEXED });
    return more ? more(db) : created;
  });
  db.closeSync();
  return { label, indexDir, buildMs: ms, status: value };
}

/** Prints the same lookups on two indexes of one lake, and returns the targets for the second. */
async function compare(lake, base, other) {
  const cases = await casesOn(lake, ROUNDS);
  const indexes = [base, other];
  const names = Object.keys(QUERIES);
  const figures = indexes.map(() => ({}));
  for (const name of names) {
    const contenders = await Promise.all(indexes.map(({ indexDir }) => lakeskipOn(cases[name], { indexDir })));
    await race({ 'lakeskip base': contenders[0], 'lakeskip other': contenders[1] }, { rounds: ROUNDS });
    for (const [place, { phase }] of contenders.entries())
      figures[place][name] = { lookup: phase('lookup'), total: phase('total') };
  }
  for (const [place, { indexDir }] of indexes.entries())
    figures[place].peakBytes = await queryMemory(cases, { indexDir });
  table(
    [
      'index',
      'built in',
      'segments left',
      'size',
      ...names.flatMap((name) => [`\`${name}\``, 'of which lookup']),
      'query memory',
    ],
    indexes.map(({ label, buildMs, status }, place) => [
      label,
      seconds(buildMs),
      status.segments,
      megabytes(status.indexBytes),
      ...names.flatMap((name) => [ms(figures[place][name].total), ms(figures[place][name].lookup)]),
      megabytes(figures[place].peakBytes),
    ]),
  );
  return [
    ...names.map((name) =>
      atMost(
        `lookup of \`${name}\`: ${other.label}, against ${base.label}`,
        growth(figures[1][name].lookup, figures[0][name].lookup),
        2,
      ),
    ),
    atMost(`query memory: ${other.label}`, figures[1].peakBytes, 300e6, megabytes),
  ];
}

/** A copy of a lake starts with two thirds of its files, and gains one before each refresh. */
async function afterRefreshes() {
  const source = await eventsLake(3 * REFRESHES, 32_000);
  const lake = lakeAt(scratchDir(), 'parquet', { files: source.files, rows: source.rows });
  const add = (file) => fs.copyFileSync(source.file(file), path.join(lake.dir, path.basename(source.file(file))));
  for (let file = 0; file < 2 * REFRESHES; file++) add(file);
  const grown = await build(`${REFRESHES} refreshes`, lake, {}, async (db) => {
    let status;
    for (let file = 2 * REFRESHES; file < lake.files; file++) {
      add(file);
      status = await db.indexes.refresh(lake.glob);
    }
    return status;
  });
  return compare(lake, await build('a fresh build', lake), grown);
}

async function withManySegments() {
  const lake = await eventsLake(MANY_SEGMENTS, 1000);
  const buildAs = (segments) =>
    build(`${number(segments)} segments`, lake, { limits: { segmentRows: lake.rows / segments } });
  return compare(lake, await buildAs(FEW_SEGMENTS), await buildAs(MANY_SEGMENTS));
}

heading('Runs', 'Lookups of keys in two indexes of the same files, which were built in different ways.');
targets([
  ...(wantsQuery('refreshes') ? await afterRefreshes() : []),
  ...(wantsQuery('segments') ? await withManySegments() : []),
]);
