import fs from 'node:fs';
import { cli, output, smallLake } from './spawn.ts';

let lake;
beforeAll(async () => {
  lake = await smallLake();
});

test('--record leaves any other file alone, and runs nothing', async () => {
  const [notes, made] = [`${lake.dir}/notes.jsonl`, `${lake.dir}/made.csv`];
  fs.writeFileSync(notes, '{"sql":"SELECT 1","author":"me"}\n');
  for (const file of [lake.file(0), notes]) {
    const before = fs.readFileSync(file);
    const { code, stderr } = await cli(['query', `COPY (SELECT 1) TO '${made}'`, '--record', file]);
    expect([code, stderr]).toEqual([1, expect.stringContaining(`${file} is not a log of reports`)]);
    expect(fs.readFileSync(file).equals(before)).toBe(true);
  }
  expect(fs.existsSync(made)).toBe(false);
});

test('--record keeps its log private, and goes on after a report that was cut short', async () => {
  const log = `${lake.dir}/log.jsonl`;
  const record = () => output(['query', `FROM '${lake.glob}' WHERE id = 3`, '--record', log]);
  await output(['index', lake.glob, '--columns', 'id']);
  await record();
  expect(fs.statSync(log).mode & 0o777).toBe(0o600);
  fs.appendFileSync(log, '{"sql":"SELECT');
  fs.chmodSync(log, 0o644);
  fs.chmodSync(lake.file(3), 0o600);
  await record();
  expect(fs.statSync(log).mode & 0o777).toBe(0o600);
  expect(JSON.parse(fs.readFileSync(log, 'utf8').split('\n')[2]).scans).toHaveLength(1);
  expect(await cli(['advise', log])).toMatchObject({ code: 0, stderr: expect.stringContaining('line 2') });
}, 30_000);

test('--escape-formulas keeps text as text and numbers as numbers', async () => {
  const sql = `SELECT '=1+1' AS "=a", '@b' b, ' +1,2' c, '-1' d, 'x;=1' e, -1 f, -1.5 g, -2::BIGINT h, -1e0 i, NULL j, 'a=b' k`;
  expect(await output(['query', sql, '-f', 'csv', '--escape-formulas'])).toBe(
    `'=a,b,c,d,e,f,g,h,i,j,k\n'=1+1,'@b,"' +1,2",'-1,"x;=1",-1,-1.5,-2,-1,,a=b\n`,
  );
  expect(await output(['query', `SELECT '=1+1' AS "=a"`, '-f', 'csv'])).toBe('=a\n=1+1\n');
  expect(await cli(['query', sql, '--escape-formulas'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('needs --format csv'),
  });
});
