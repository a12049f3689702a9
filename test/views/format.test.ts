import fs from 'node:fs';
import { wrap } from '../../index.ts';
import { editDescriptors, FIXTURE_DIR, FIXTURE_VIEWS, fixtureRows } from './fixture.cjs';
import { setUp } from './support.ts';

/** The fixture as it would be had it been written here: its descriptors get this copy's folder and file identities. */
async function openFixture() {
  const { dir, viewDir, instance, write, expectSame } = await setUp();
  fs.cpSync('test/fixtures/views-1', dir, { recursive: true });
  editDescriptors(viewDir, (text) => {
    const view = JSON.parse(text.replaceAll(FIXTURE_DIR, dir));
    for (const file of view.arrays.flat().filter(({ path }) => path.endsWith('.parquet'))) {
      const { size, mtimeMs, ctimeMs, ino } = fs.statSync(file.path);
      file.stamp = `${size}:${mtimeMs}:${ctimeMs}:${ino}`;
    }
    return JSON.stringify(view);
  });
  const reports = [];
  const connection = await wrap(instance, { viewDir, onQuery: (report) => reports.push(report) }).connect();
  await connection.run("SET TimeZone = 'UTC'");
  const expectAnswer = async (name, stale) => {
    const reader = await connection.runAndReadAll(`FROM ${name}`);
    expect(reports.at(-1).views).toMatchObject([{ view: name, stale }]);
    const oracle = `WITH lake AS (FROM '${dir}/*.parquet') ${FIXTURE_VIEWS[name][1]}`;
    expect(await expectSame({ reader }, oracle)).toBeGreaterThan(2);
  };
  const refresh = async (name) => (await connection.runAndReadAll(`REFRESH ARRAY VIEW ${name}`)).getRowObjectsJS()[0];
  return { dir, write, expectAnswer, refresh };
}

// If this fails, mend the reader: users have views like these, so the fixture must stay as it is.
describe.each(Object.keys(FIXTURE_VIEWS))('the view %s in format 1', (name) => {
  test('opens whole, and nothing is computed again', async () => {
    const { expectAnswer, refresh } = await openFixture();
    await expectAnswer(name, false);
    const { files_read, parts_written } = await refresh(name);
    expect([files_read, parts_written].map(Number)).toEqual([0, 0]);
  });

  test('follows its files, without reading them all again', async () => {
    const { dir, write, expectAnswer, refresh } = await openFixture();
    await write('f3.parquet', fixtureRows(3));
    await expectAnswer(name, true);
    // The new file and its neighbour, or the one part of the view below.
    expect(Number((await refresh(name)).files_read)).toBe(name === 'peaks' ? 1 : 2);
    await expectAnswer(name, false);
    fs.rmSync(`${dir}/f0.parquet`);
    await refresh(name);
    await expectAnswer(name, false);
  });
});
