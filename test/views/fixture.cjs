// What the writer of the stored views' fixture and its test share.
const { createHash } = require('node:crypto');
const fs = require('node:fs');

/** Stands for the lake's folder, which a descriptor names in full. */
const FIXTURE_DIR = '/fixture';

const A = "'*.parquet'";
const CELLS = `SELECT a.i, a.j, count(*) AS n FROM lake a, lake b WHERE abs(a.i - b.i) + abs(a.j - b.j) <= 1 GROUP BY ALL`;

/** Each view's definition, and the plain SQL over `lake` that it must equal. */
const FIXTURE_VIEWS = {
  cells: [
    `SELECT count(*) AS n FROM ${A} a SIMILARITY JOIN ${A} b ON a.i = b.i AND a.j = b.j WITH SHAPE L1(1) GROUP BY a.i, a.j`,
    CELLS,
  ],
  states: [
    `SELECT sum(b.j) AS s, avg(b.x) AS mean, min(b.kind) AS lo, max(b.t - a.t) AS lag, count(*) FILTER (WHERE b.j > 2) AS n
     FROM ${A} a SIMILARITY JOIN ${A} b ON a.x = b.x AND a.t = b.t WITH SHAPE L2(1.5) * BOX(0 TO INTERVAL 2 HOUR) GROUP BY a.kind`,
    `SELECT a.kind, sum(b.j) AS s, avg(b.x) AS mean, min(b.kind) AS lo, max(b.t - a.t) AS lag, count(*) FILTER (WHERE b.j > 2) AS n
     FROM lake a, lake b WHERE abs(a.x - b.x) <= 1.5 AND b.t BETWEEN a.t AND a.t + INTERVAL 2 HOUR GROUP BY ALL`,
  ],
  peaks: [
    `SELECT max(b.n) AS peak FROM cells a SIMILARITY JOIN cells b ON a.i = b.i AND a.j = b.j
     WITH SHAPE OFFSETS((0, 0), (1, 2)) GROUP BY a.i, a.j`,
    `SELECT a.i, a.j, max(b.n) AS peak FROM (${CELLS}) a, (${CELLS}) b WHERE (b.i - a.i, b.j - a.j) IN ((0, 0), (1, 2)) GROUP BY ALL`,
  ],
};

/** Each file's points lie in a strip of their own, beside the file before. */
function fixtureRows(file) {
  return `SELECT (${file} * 6 + n * 7 % 6)::INTEGER AS i, n * n % 7 AS j, i + n % 4 / 4 AS x,
    TIMESTAMP '2024-01-01' + to_hours(j) AS t, 'k' || n % 3 AS kind FROM range(30) numbers(n)`;
}

/** Edits the body of each view's descriptor, and gives it the checksum that it then needs. */
function editDescriptors(viewDir, edit) {
  for (const name of fs.readdirSync(viewDir, { recursive: true }).filter((file) => file.endsWith('.lsk-view'))) {
    const [header, stored] = fs.readFileSync(`${viewDir}/${name}`, 'utf8').split('\n');
    const body = edit(stored);
    const checksum = createHash('sha256').update(body).digest('hex').slice(0, 32);
    fs.writeFileSync(`${viewDir}/${name}`, `${header.replace(/\S+$/, checksum)}\n${body}`);
  }
}

module.exports = { FIXTURE_DIR, FIXTURE_VIEWS, fixtureRows, editDescriptors };
