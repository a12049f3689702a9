import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { scratchDir } from '../support/lake.ts';

function check(files) {
  const root = scratchDir();
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(`${root}/${name}`), { recursive: true });
    fs.writeFileSync(`${root}/${name}`, text);
  }
  const { status, stderr } = spawnSync(process.execPath, ['scripts/check-imports.mjs', root], { encoding: 'utf8' });
  return { status, problem: stderr.split('\n')[0] };
}

test('imports from lower layers pass', () => {
  const files = { 'base/a.ts': '', 'index.ts': "export * from './base/a.ts';", 'cli/b.ts': "import '../index.ts';" };
  expect(check(files)).toEqual({ status: 0, problem: '' });
});

test.each([
  "import type {\n  B,\n} from '../sql/b.ts';",
  "export { b } from '../sql/b.ts';",
  "const b = await import('../sql/b.ts');",
])('an import from a higher layer fails: %j', (text) => {
  const problem = 'base/a.ts imports sql/b.ts, from a higher layer';
  expect(check({ 'base/a.ts': text, 'sql/b.ts': '' })).toEqual({ status: 1, problem });
});

test('a cycle within a folder fails', () => {
  const files = { 'sql/a.ts': "import './b.ts';", 'sql/b.ts': "import './a.ts';" };
  expect(check(files)).toEqual({ status: 1, problem: 'cycle: sql/a.ts -> sql/b.ts -> sql/a.ts' });
});

test('a folder that has no place in the order fails', () => {
  expect(check({ 'extra/a.ts': '' })).toMatchObject({ status: 1, problem: expect.stringContaining('no layer') });
});

test('the folders inside lake/ and indexes/ are layers too', () => {
  const files = { 'indexes/keys/a.ts': "import '../lookup/b.ts';", 'indexes/lookup/b.ts': '' };
  expect(check(files).problem).toBe('indexes/keys/a.ts imports indexes/lookup/b.ts, from a higher layer');
  expect(check({ 'lake/extra/a.ts': '' }).problem).toContain('no layer');
});
