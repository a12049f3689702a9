// A CommonJS program that fails unless lakeskip skips files. It runs as it is, and bundled, beside the lake of use-api.mjs.
const assert = require('node:assert/strict');
const path = require('node:path');
const { DuckDBInstance } = require('@duckdb/node-api');
const { LakeskipError, wrap } = require('lakeskip');
const { toArrowTable } = require('lakeskip/arrow');
const { sparkCoverage } = require('lakeskip/spark');

process.on('warning', (warning) => assert.doesNotMatch(warning.message, /lakeskip/));

async function main() {
  const instance = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' });
  const plain = await instance.connect();
  const db = wrap(instance, { strategy: 'tightest', indexDir: `indexes-${process.pid}` });
  const connection = await db.connect();
  await db.indexes.create('lake/*.parquet', { columns: ['id'] });

  const sql = "SELECT name FROM 'lake/*.parquet' WHERE id = 507";
  const expected = (await plain.runAndReadAll(sql)).getRows().flat();
  await plain.run("CALL enable_logging('FileSystem', storage = 'memory')");
  const table = await toArrowTable(await connection.run(sql));
  const log = await plain.runAndReadAll(
    "SELECT DISTINCT path FROM duckdb_logs_parsed('FileSystem') WHERE op = 'OPEN' AND path LIKE '%.parquet'",
  );
  assert.deepEqual([...table.getChild('name')], expected);
  assert.deepEqual(
    log.getRows().map(([file]) => path.basename(file)),
    ['f7.parquet'],
  );

  // Other entry points know this connection, and throw this class, only if all of them share one copy of the code.
  assert.equal((await sparkCoverage(connection, sql)).paths.length, 1);
  await assert.rejects(sparkCoverage(plain, sql), LakeskipError);
  console.log('skipped');
}

main();
