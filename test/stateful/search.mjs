// The process that plays the sequences. It tells run.mjs of every call first, so a hang or a crash leaves a transcript.
import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { commandsOf } from './families.mjs';
import { Lakes } from './lakes.mjs';
import { Difference } from './outcome.mjs';
import { World } from './world.mjs';

const MAX_COMMANDS = 150;
const { dir, seed, calls, round: onlyRound, families, shrinkSeconds } = JSON.parse(process.argv[2]);
const counts = { calls: 0 };
/** The first failure, with the shortest sequence so far that also fails. Nothing is counted while it shrinks. */
let failure;

const observer = {
  count(name) {
    if (!failure) counts[name] = (counts[name] ?? 0) + 1;
  },
  call(line) {
    observer.count('calls');
    process.send({ line });
  },
  report({ sql, scans }) {
    if (scans.length > 0) observer.count('statements on a lake');
    if (!scans.some(({ keptFiles, totalFiles }) => keptFiles < totalFiles)) return;
    observer.count('statements that skipped');
    if (sql.includes('wanted')) observer.count('skipped by the keys of a join');
    if (sql.includes('tag =')) observer.count('skipped by the cache');
  },
};

async function play(lakes, round, commands) {
  // To pass every candidate ends the shrinking.
  if (failure && performance.now() > failure.shrinksUntil) return;
  process.send({ round, counts });
  const world = new World(lakes, observer);
  await world.open();
  try {
    await fc.asyncModelRun(() => ({ model: world, real: world }), commands);
    await world.audit({ mustRelease: families.includes('closing') });
  } catch (error) {
    failure = {
      shrinksUntil: performance.now() + 1000 * shrinkSeconds,
      ...failure,
      round,
      message: error instanceof Difference ? error.message : error.stack,
      commands: String(commands).replace(/ ?\/\*.*\*\/$/, ''),
      transcript: world.transcript,
    };
    throw error;
  } finally {
    world.discard();
  }
}

/** Each round draws from only some families, so that the few commands that a fault needs often come close together. */
async function playRound(lakes, round) {
  const options = { seed: createHash('sha256').update(`${seed} ${round}`).digest().readInt32LE(), numRuns: 1 };
  const some = fc.subarray(families, { minLength: Math.min(3, families.length) });
  const [chosen] = fc.sample(some, { ...options, unbiased: true });
  const commands = fc.commands(commandsOf(chosen), { maxCommands: MAX_COMMANDS, size: 'max' });
  observer.count('sequences');
  const property = fc.asyncProperty(commands, (drawn) => play(lakes, round, drawn));
  const { failed, errorInstance } = await fc.check(property, { ...options, unbiased: true });
  if (failed && !failure) throw errorInstance;
}

process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
const lakes = new Lakes(dir);
await lakes.write();
if (onlyRound !== undefined) await playRound(lakes, onlyRound);
else for (let round = 0; counts.calls < calls && !failure; round++) await playRound(lakes, round);
const { user, system } = process.cpuUsage();
process.send({ result: { counts, failure, cpuSeconds: Math.round((user + system) / 1e6) } });
