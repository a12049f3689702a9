import { runOnSpark, sparkCoverage } from '../../connector/spark.ts';
import { wrap } from '../../index.ts';
import { createInstance, scratchDir, writeLake } from '../support/lake.ts';

test('bad calls to lakeskip/spark name their cause, before Spark starts', async () => {
  const instance = await createInstance();
  const [plain, connection] = [await instance.connect(), await wrap(instance).connect()];
  const glob = await writeLake(plain, scratchDir(), { select: 'i AS id', count: 1 });
  const coverage = await sparkCoverage(connection, `FROM '${glob}'`);
  for (const [call, message] of [
    [() => sparkCoverage(undefined, 'SELECT 1'), /connection/],
    [() => sparkCoverage(plain, 'SELECT 1'), /connection/],
    [() => sparkCoverage(connection), /text of a SELECT/],
    [() => sparkCoverage(connection, ' '), /text of a SELECT/],
    [() => runOnSpark(undefined, coverage), /connection/],
    [() => runOnSpark(connection, { paths: [] }), /what sparkCoverage returns/],
    [() => runOnSpark(connection, coverage, 'local'), /as an object/],
    [() => runOnSpark(connection, coverage, { signal: true }), /AbortSignal/],
    [() => runOnSpark(connection, coverage, { master: 'local', workDir: glob.replace('*', 'f000') }), /work folder/],
  ])
    await expect(call()).rejects.toMatchObject({ name: 'LakeskipError', message: expect.stringMatching(message) });
});
