import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { brokenLinks, missingPaths } from './links.cjs';

/** The project's Markdown files. Hidden, installed and built folders hold other people's, or copies. */
function pagesUnder(folder) {
  return fs.readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    if (/^(\..*|node_modules|dist)$/.test(entry.name)) return [];
    const file = path.join(folder, entry.name);
    if (entry.isDirectory()) return pagesUnder(file);
    return file.endsWith('.md') ? [file] : [];
  });
}

const pages = pagesUnder('.');
const problems = (find) => pages.flatMap((page) => find(page, '.').map((problem) => `${page}: ${problem}`));

test('a missing file, heading or source path is found', () => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'links-'));
  const page = path.join(folder, 'page.md');
  const links = '[a](#a-title) [b](page.md#a-title) [c](#other) [d](gone.md)';
  fs.writeFileSync(page, `# A \`title\`?\n\n${links} \`sql/gone.ts\` \`test/package/run.sh\`\n`);
  const found = [brokenLinks(page), missingPaths(page, '.')];
  fs.rmSync(folder, { recursive: true });
  expect(found).toEqual([['#other', 'gone.md'], ['sql/gone.ts']]);
});

test('every relative link and anchor resolves', () => {
  expect(pages).toContain('README.md');
  expect(problems(brokenLinks)).toEqual([]);
});

test('every source path that is named exists', () => {
  expect(problems(missingPaths)).toEqual([]);
});
