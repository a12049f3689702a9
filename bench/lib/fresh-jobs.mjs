// Work whose peak memory or cold start is measured, and that therefore gets a process to itself.
import fs from 'node:fs';
import { answer, connectPlain, connectWrapped, createWrapped } from './duckdb.mjs';

const JOBS = {
  async build({ glob, indexDir, wrapOptions, ...createOptions }) {
    const db = await createWrapped({ indexDir, ...wrapOptions });
    const [start, before] = [performance.now(), process.cpuUsage()];
    const status = await db.indexes.create(glob, createOptions);
    const { user, system } = process.cpuUsage(before);
    return { ms: performance.now() - start, processorMs: (user + system) / 1000, status };
  },

  async queries({ statements, wrapOptions }) {
    const connection = await connectWrapped(wrapOptions);
    const values = [];
    for (const sql of statements) values.push(await answer(connection, sql));
    return { values };
  },

  /** With no `wrapOptions`, plain DuckDB. `setUpMs` covers loading lakeskip, starting DuckDB and connecting. */
  async firstQuery({ sql, wrapOptions, settings }) {
    const start = performance.now();
    const connection = await (wrapOptions ? connectWrapped(wrapOptions) : connectPlain(settings));
    const connected = performance.now();
    const value = await answer(connection, sql);
    return { value, setUpMs: connected - start, ms: performance.now() - connected };
  },
};

/** On Linux, `maxRSS` starts at the size of the parent process, and only `VmHWM` is this process's own. */
function peakBytes() {
  if (process.platform !== 'linux') return process.resourceUsage().maxRSS * 1024;
  return Number(/VmHWM:\s*(\d+)/.exec(fs.readFileSync('/proc/self/status', 'utf8'))[1]) * 1024;
}

const [job, input] = process.argv.slice(2);
const result = await JOBS[job](JSON.parse(input));
process.send({ ...result, peakBytes: peakBytes() });
