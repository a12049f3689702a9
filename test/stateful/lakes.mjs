import fs from 'node:fs';
import { DuckDBInstance } from '@duckdb/node-api';
import { wrap } from '../../dist/index.js';

/** The default planner leaves a small lake alone. From 60 files on it skips, joins by keys, and learns unasked. */
export const FILES = 64;
export const ROWS = FILES * 20;
export const LAKES = ['a', 'b'];
export const TAGS = ['x', 'z'];
/** Each file that can come and go holds keys from one of these on. */
export const SPARE_KEYS = [60_000, 70_000];
export const CONFIG = { autoinstall_known_extensions: 'false', threads: '1' };

/** The lakes hold each tag in different files, so what is learned about one lake is false of the other. */
const TAGGED_FILES = { a: { x: 62, z: 5 }, b: { x: 61, z: 63 } };
const MESSAGES = "['IO Error in job', 'HTTP Error 500', 'Binder Error', 'Catalog Error', 'no error']";
const INDEXED = ['k', 'code'];
const OLD_TIME = 1.7e9;

const rowsOf = (keys, tag) =>
  `SELECT k, encode(k::VARCHAR) AS code, ${tag} AS tag, ${MESSAGES}[k % 5 + 1] AS message FROM ${keys} t(k)`;

/** Two indexed lakes, `a/lake` and `b/lake`, and the link `current`, which points to one of them. */
export class Lakes {
  constructor(dir) {
    this.dir = dir;
  }

  async write() {
    const db = wrap(await DuckDBInstance.create(':memory:', CONFIG));
    const connection = await db.connect();
    for (const lake of LAKES) {
      fs.mkdirSync(this.folder(lake), { recursive: true });
      for (let file = 0; file < FILES; file++) {
        const tag = TAGS.find((name) => TAGGED_FILES[lake][name] === file) ?? 'y';
        // Keys are dealt out in turn, so the statistics in a footer rule out no file.
        const first = lake === 'a' ? file : FILES - 1 - file;
        const rows = rowsOf(`range(${first}, ${ROWS}, ${FILES})`, `if(k < ${3 * FILES}, '${tag}', 'y')`);
        await connection.run(`COPY (${rows}) TO '${this.folder(lake)}/f${String(file).padStart(2, '0')}.parquet'`);
      }
      await db.indexes.create(this.glob(lake), { columns: INDEXED });
      fs.cpSync(`${this.folder(lake)}/_lakeskip`, `${this.dir}/index-${lake}`, { recursive: true });
    }
    fs.mkdirSync(this.folder('spare'), { recursive: true });
    // Without compression these files are of one size, so only their bytes tell them apart.
    for (const first of SPARE_KEYS) {
      const rows = rowsOf(`range(${first}, ${first + 20})`, "'y'");
      await connection.run(`COPY (${rows}) TO '${this.#spare(first)}' (COMPRESSION uncompressed)`);
    }
    connection.closeSync();
    db.closeSync();
  }

  /** Undoes whatever a sequence did to the files, the indexes, the link and the process's folder. */
  reset() {
    for (const lake of LAKES) {
      const home = `${this.folder(lake)}/_lakeskip`;
      this.change(lake, 'delete');
      fs.rmSync(home, { recursive: true, force: true });
      fs.cpSync(`${this.dir}/index-${lake}`, home, { recursive: true });
    }
    this.link('a');
    this.enter('a');
  }

  folder(lake) {
    return `${this.dir}/${lake}/lake`;
  }

  /** `source` is a lake's name, `link` or `relative`. */
  glob(source) {
    const folder = { link: `${this.dir}/current`, relative: 'lake' }[source] ?? this.folder(source);
    return `${folder}/*.parquet`;
  }

  link(lake) {
    fs.rmSync(`${this.dir}/current`, { force: true });
    fs.symlinkSync(this.folder(lake), `${this.dir}/current`);
  }

  enter(lake) {
    process.chdir(`${this.dir}/${lake}`);
  }

  /** Changes a lake's last file. An overwrite keeps the size and the time of modification, as `cp -p` can. */
  change(lake, how, firstKey) {
    const file = `${this.folder(lake)}/last.parquet`;
    const isLink = fs.lstatSync(file, { throwIfNoEntry: false })?.isSymbolicLink();
    if (how === 'delete' || how === 'link' || isLink) fs.rmSync(file, { force: true });
    if (how === 'link') fs.symlinkSync(this.#spare(firstKey), file);
    if (how === 'overwrite') {
      fs.writeFileSync(file, fs.readFileSync(this.#spare(firstKey)));
      fs.utimesSync(file, OLD_TIME, OLD_TIME);
    }
    if (how === 'rename') {
      fs.copyFileSync(this.#spare(firstKey), `${file}.new`);
      fs.renameSync(`${file}.new`, file);
    }
  }

  #spare(firstKey) {
    return `${this.folder('spare')}/${firstKey}.parquet`;
  }
}
