// Usage: node check-links.mjs FOLDER. Fails if the Markdown of an installed package links to something that was not packed.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { brokenLinks } from './links.cjs';

const root = process.argv[2];
const pages = fs
  .readdirSync(root, { recursive: true })
  .filter((file) => file.endsWith('.md') && !file.startsWith('node_modules'));

assert.ok(pages.includes('docs/tutorial.md'), 'The docs are not in the package.');
assert.deepEqual(
  pages.flatMap((page) => brokenLinks(path.join(root, page)).map((link) => `${page}: ${link}`)),
  [],
);
