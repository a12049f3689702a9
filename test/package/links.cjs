// Finds references in Markdown that lead nowhere. It is CommonJS, so that both jest and plain Node load it.
const fs = require('node:fs');
const path = require('node:path');

/** A page without its fenced code, in which brackets and `#` mean something else. */
const proseOf = (file) => fs.readFileSync(file, 'utf8').replace(/^ *```[\s\S]*?^ *```/gm, '');

/** The anchors that GitHub gives to a page's headings. A repeated heading gets a number. */
function anchorsOf(file) {
  const anchors = new Set();
  for (const [, heading] of proseOf(file).matchAll(/^#+ (.*)$/gm)) {
    const slug = heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-');
    let anchor = slug;
    for (let repeat = 1; anchors.has(anchor); repeat++) anchor = `${slug}-${repeat}`;
    anchors.add(anchor);
  }
  return anchors;
}

/** The relative links of a page whose file or heading does not exist. */
function brokenLinks(page) {
  const prose = proseOf(page).replace(/`[^`]*`/g, '');
  const links = [...prose.matchAll(/\]\(([^)\s]+)\)/g)].map(([, link]) => link);
  return links.filter((link) => {
    if (/^[a-z]+:/.test(link)) return false;
    const [file, anchor] = link.split('#');
    const target = file ? path.join(path.dirname(page), file) : page;
    if (!fs.existsSync(target)) return true;
    return anchor !== undefined && target.endsWith('.md') && !anchorsOf(target).has(anchor);
  });
}

/**
 * The source paths in a page's backticks that exist neither under `root` nor beside the page. A source path names a
 * code or Markdown file with its folder, or is a nested folder. Paths of data, such as `lake/_lakeskip/`, are neither.
 */
function missingPaths(page, root) {
  const spans = [...proseOf(page).matchAll(/`([^`]*)`/g)].map(([, span]) => span);
  return spans
    .filter((span) => /^([a-z][\w-]*\/)+([\w.-]+\.(ts|mts|mjs|js|py|sh|md)|[a-z][\w-]*\/)$/.test(span))
    .filter((span) => ![root, path.dirname(page)].some((base) => fs.existsSync(path.join(base, span))));
}

module.exports = { brokenLinks, missingPaths };
