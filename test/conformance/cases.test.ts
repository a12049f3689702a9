import fs from 'node:fs';
import path from 'node:path';
import { version } from '@duckdb/node-api';
import { scratchDir } from '../support/lake.ts';
import { pair } from '../support/skipping.ts';

// The cases are model-written. README.md in this folder describes their fields.
const suites = ['semantics', 'known-faults', 'beyond-where', 'covering', 'splits'].flatMap((name) =>
  JSON.parse(fs.readFileSync(path.join(__dirname, `${name}.json`), 'utf8')),
);
const MINOR_VERSION = /\d+\.\d+/.exec(version())[0];

/** A query with the figures for this version of DuckDB. One that would pass whatever lakeskip did is refused. */
function caseOf(query, totalFiles) {
  const merged = { ...query, ...query.onDuckDB?.[MINOR_VERSION] };
  const { sql, rows, maxFiles, maxSplits, keepsAll } = merged;
  if (!Number.isInteger(rows)) throw new Error(`${sql} needs "rows"`);
  if (Number.isInteger(maxSplits)) return merged;
  const isBounded =
    keepsAll === undefined
      ? Number.isInteger(maxFiles) && maxFiles < totalFiles
      : typeof keepsAll === 'string' && maxFiles === undefined;
  if (!isBounded) throw new Error(`${sql} needs either "maxFiles" below ${totalFiles} or "keepsAll"`);
  return merged;
}

async function countFiles(connection, source) {
  const [, paths] = /^\w+\((\[.*?'\]|'[^']*')/.exec(source);
  const counted = await connection.runAndReadAll(`SELECT count(DISTINCT file)::INTEGER FROM glob(${paths})`);
  return counted.getRows()[0][0];
}

test.each([
  [{ maxFiles: 2 }, 'needs "rows"'],
  [{ rows: 1 }, 'needs either'],
  [{ rows: 1, maxFiles: 8 }, 'needs either'],
  [{ rows: 1, keepsAll: true }, 'needs either'],
  [{ rows: 1, maxFiles: 2, keepsAll: 'no-index' }, 'needs either'],
])('the case %j is refused on a lake of 8 files', (query, message) => {
  expect(() => caseOf({ sql: 'SELECT 1', ...query }, 8)).toThrow(message);
});

test.each(suites)('$name', async (suite) => {
  const dir = scratchDir();
  const expand = (text) => text.replaceAll('{source}', () => suite.source).replaceAll('{dir}', dir);
  const makeFolderOf = (file) => fs.mkdirSync(path.dirname(file), { recursive: true });
  const { plain, db, both, check } = await pair({ fromIndex: suite.fromIndex === true, limits: suite.limits });
  const write = async (statements = []) => {
    for (const sql of statements.map(expand)) {
      makeFolderOf(/ TO '((?:[^']|'')+)'/.exec(sql)?.[1].replaceAll("''", "'") ?? dir);
      await plain.run(sql);
    }
  };
  for (const [name, text] of Object.entries(suite.files ?? {})) fs.writeFileSync(path.join(dir, name), text);
  await write(suite.setup);
  await db.indexes.create(expand(suite.source), { columns: suite.index });
  await write(suite.after);
  for (const name of suite.remove ?? []) fs.rmSync(path.join(dir, name));
  for (const name of fs
    .readdirSync(dir, { recursive: true })
    .filter((name) => suite.damage && name.endsWith(suite.damage)))
    fs.truncateSync(path.join(dir, name), 20);
  for (const sql of suite.prelude ?? []) await both(expand(sql));

  const totalFiles = await countFiles(plain, expand(suite.source));
  for (const query of suite.queries) {
    const { sql, params, ordered, rows, maxFiles, maxSplits, keepsAll, duckdbOpensFewer } = caseOf(query, totalFiles);
    const { opened, report, ...result } = await check(expand(sql), params, ordered);
    // Each comparison holds the SQL, so that a failure names its query.
    expect({ sql, rows: result.rows.length }).toEqual({ sql, rows });
    if (maxSplits !== undefined) {
      const { narrowed, read } = report.scans[0];
      expect({ sql, narrowed, isFew: read?.splits <= maxSplits }).toEqual({ sql, narrowed: 'splits', isFew: true });
    } else if (keepsAll === undefined) {
      expect({ sql, filesTooMany: Math.max(0, opened.length - maxFiles) }).toEqual({ sql, filesTooMany: 0 });
    } else {
      const reasons = [report, ...report.scans].map(({ reason }) => reason?.code);
      expect({ sql, reasons }).toEqual({ sql, reasons: expect.arrayContaining([keepsAll]) });
      if (!duckdbOpensFewer) expect({ sql, opened: opened.length }).toEqual({ sql, opened: totalFiles });
    }
  }
});
