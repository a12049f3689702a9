import fs from 'node:fs';
import path from 'node:path';
import { scratchDir } from './lake.ts';
import { pair } from './skipping.ts';

export const TINY_SPLITS = { splitBytes: 256 };

/** The lines for the ids from `from` up to but not including `to`. */
export function linesOf(from, to, line = (id) => `${id},w${id % 50},2024-03-${10 + (id % 19)}\n`) {
  return Array.from({ length: to - from }, (_, place) => line(from + place)).join('');
}

export const CSV = `id,word,day\n${linesOf(0, 400)}`;

export const jsonLine = (id) => `{"id":${id},"word":"w${id % 50}","day":"2024-03-${10 + (id % 19)}"}\n`;

/** Writes files by name, and indexes them in tiny splits. `from` is the source, with `{dir}` for their folder. */
export async function splitLake(files, { from = undefined, columns = ['id'], limits = {}, ...options } = {}) {
  const dir = scratchDir();
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(`${dir}/${name}`), { recursive: true });
    fs.writeFileSync(`${dir}/${name}`, content);
  }
  const file = `${dir}/${Object.keys(files)[0]}`;
  const lake = from?.replaceAll('{dir}', dir) ?? `'${file}'`;
  const both = await pair({ limits: { ...TINY_SPLITS, ...limits }, ...options });
  await both.db.indexes.create(lake, { columns });
  /** As `check`, in order. `splits` is how many were read, and is absent if DuckDB was given whole files. */
  const ask = async (filter, select = '*') => {
    const { rows, opened, scan } = await both.check(`SELECT ${select} FROM ${lake} WHERE ${filter}`, undefined, true);
    return { rows: rows.length, opened, splits: scan.narrowed === 'splits' ? scan.read.splits : undefined };
  };
  return { ...both, dir, file, lake, ask };
}
