import fs from 'node:fs';
import { checksum, seal } from '../../dist/lake/stores/sealed.js';

const STRANGERS = [null, true, -1, 0.5, '', "'); --", [], [[]], {}];
const kindOf = (value) => (value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value);

/** Every member of a document, at any depth, as its parent and key. */
function membersOf(node) {
  if (typeof node !== 'object' || node === null) return [];
  const keys = Array.isArray(node) ? Object.keys(node).slice(0, 2) : Object.keys(node);
  return keys.flatMap((key) => [[node, key], ...membersOf(node[key])]);
}

/** What a faulty or newer writer might leave: a sound checksum over a document of another form. */
function misshape(random, bytes) {
  const [, kind, version, sum, body] = /^lakeskip (\S+) (\d+) (\S+)\n(.*)$/s.exec(bytes.toString()) ?? [];
  if (!kind || checksum(body) !== sum) return undefined;
  const document = JSON.parse(body);
  if (random.chance(0.1)) return seal(kind, Number(version) + 1, document);
  const [parent, key] = random.pick(membersOf(document)) ?? [{}, ''];
  parent[key] = random.pick(STRANGERS.filter((value) => kindOf(value) !== kindOf(parent[key])));
  return seal(kind, Number(version), document);
}

function corrupt(random, bytes, other) {
  const at = random.int(0, bytes.length - 1);
  return random.oneOf(
    () => bytes.subarray(0, at),
    () => Buffer.from(bytes).fill(bytes[at] ^ (1 << random.int(0, 7)), at, at + 1),
    () => Buffer.from(bytes).fill(0, at),
    () => Buffer.concat([bytes, bytes.subarray(at)]),
    () => fs.readFileSync(other),
    () => undefined,
  );
}

/** One step of the `descriptors` mode: damage to an index file may cost speed, but no answer. */
export async function askDamaged(round) {
  const { random, dir } = round;
  const files = fs
    .readdirSync(dir, { recursive: true })
    .filter((file) => /\.lsk-[a-z]+$/.test(file))
    .map((file) => `${dir}/${file}`)
    .sort();
  if (files.length === 0) return round.ask();
  const descriptors = files.filter((file) => file.includes('/catalog/'));
  const file = random.pick(random.chance(0.4) && descriptors.length > 0 ? descriptors : files);
  const bytes = fs.readFileSync(file);
  const damaged = (random.chance(0.6) && misshape(random, bytes)) || corrupt(random, bytes, random.pick(files));
  const replace = (content) => {
    fs.rmSync(file, { force: true });
    if (content) fs.writeFileSync(file, content);
  };
  replace(damaged);
  round.tally.add('index files damaged');
  for (let count = 0; count < 2 && !round.isOver; count++) await round.ask();
  if (round.isOver) return;
  if (random.chance(0.1)) await round.upkeep('status');
  if (random.chance(0.03)) await round.upkeep('refresh');
  // The copy has a new identity, so this also tests that mended files are used again.
  else replace(bytes);
}
