// Compares lakeskip with plain DuckDB on random lakes and queries. docs/testing.md describes the options.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { inspect } from 'node:util';
import { version } from '@duckdb/node-api';
import { Command, InvalidArgumentError, Option } from 'commander';
import { askDamaged } from './descriptors.mjs';
import { LiveRound } from './live-round.mjs';
import { SHAPES } from './queries.mjs';
import { randomOf } from './random.mjs';
import { Round } from './round.mjs';
import { askRespelled } from './splicing.mjs';
import { SplitsRound } from './splits-round.mjs';
import { Tally } from './tally.mjs';

const MODES = {
  answers: (round) => round.ask(),
  splicing: askRespelled,
  descriptors: askDamaged,
  live: (round) => round.ask(),
  expressions: (round) => round.askExpression(),
  splits: (round) => (round.random.chance(0.08) ? askDamaged(round) : round.ask()),
};
const ROUNDS = { live: LiveRound, splits: SplitsRound };
const FAILURES = ['wrong answer', 'internal error', 'failed upkeep'];
const MIN_SKIPPING_SHARE = 1 / 3;
const MAX_FAILED_LOOKUP_SHARE = 0.02;
/** Shares are judged only on runs that are long enough for them to settle. */
const SETTLED_QUERIES = 5_000;
/** A live lake soon has a file that DuckDB cannot read, so it is better to draw many. */
const LIVE_STEPS = 20;
const PROGRESS_EVERY = 1_000;

function count(value) {
  if (!/^\d+$/.test(value)) throw new InvalidArgumentError('Expected a whole number.');
  return Number(value);
}

const options = new Command('npm run fuzz --')
  .option('--seed <text>', 'decides every lake and query', String(Date.now()))
  .option('--queries <count>', 'queries to compare', count, 10_000)
  .option('--per-lake <count>', 'queries to make for each lake', count, 400)
  .option('--round <number>', 'play only this round', count)
  .addOption(new Option('--strategy <name>').choices(['tightest', 'balanced']).default('tightest'))
  .addOption(new Option('--mode <name>').choices([...Object.keys(MODES), 'all']).default('all'))
  .addOption(new Option('--shape <name>', 'make queries of only this shape').choices(Object.keys(SHAPES)))
  .option('--verbose', 'also print what is counted but is no failure')
  .option('--json', 'print the summary as JSON')
  .parse()
  .opts();

const tally = new Tally();
const started = performance.now();
const seconds = () => Math.round((performance.now() - started) / 1000);
const failures = () => FAILURES.reduce((sum, kind) => sum + tally.of(kind), 0);

// An interrupted run ends after its current query, and still prints its summary.
let isInterrupted = false;
for (const signal of ['SIGINT', 'SIGTERM']) {
  process.once(signal, () => {
    isInterrupted = true;
  });
}
const isDone = () => isInterrupted || tally.of('queries') >= options.queries;

async function play(number) {
  const random = randomOf(options.seed, number);
  const drawn = random.weighted({ answers: 22, splicing: 2, descriptors: 1, live: options.shape ? 0 : 4 });
  const mixed = random.fork('expressions').chance(0.08) && !options.shape ? 'expressions' : drawn;
  const chosen = random.fork('splits').chance(0.1) && !options.shape ? 'splits' : mixed;
  const mode = options.mode === 'all' ? chosen : options.mode;
  const dir = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'lakeskip-fuzz-')));
  let isKept = false;
  const record = ({ kind, detail, ...context }) => {
    tally.add(kind);
    const isFailure = FAILURES.includes(kind);
    if (isFailure || options.verbose || kind !== 'failed lookup') {
      console.error(`\n${kind} (--seed ${options.seed} --round ${number}): ${detail}\n  ${context.sql}`);
      if (context.values) console.error(`  with ${inspect(context.values, { breakLength: Infinity })}`);
    }
    if (!isFailure) return false;
    const json = JSON.stringify(
      { kind, detail, ...context },
      (_, value) => (typeof value === 'bigint' ? `${value}n` : value),
      2,
    );
    fs.writeFileSync(`${dir}/finding.json`, json);
    console.error(`  The lake and finding.json are in ${dir}`);
    isKept = true;
    return true;
  };
  const round = new (ROUNDS[mode] ?? Round)(random, dir, {
    strategy: options.strategy,
    shape: options.shape,
    tally,
    record,
    hasExpressions: mode === 'expressions',
  });
  try {
    await round.open();
    // Text formats are several times slower to read, and would otherwise take most of a run's time.
    const steps = Math.min(
      mode in ROUNDS ? LIVE_STEPS : Infinity,
      options.perLake / (round.lake.format === 'parquet' ? 1 : 3),
    );
    for (let step = 0; step < steps && !round.isOver && !isDone(); step++) {
      await MODES[mode](round);
      if (!round.isOver) await round.disturb();
    }
  } catch (error) {
    round.found('internal error', { sql: 'outside any query' }, error.stack);
  } finally {
    round.close();
    if (!isKept) fs.rmSync(dir, { recursive: true });
  }
}

console.error(`Seed ${options.seed}, DuckDB ${version()}, strategy ${options.strategy}`);
if (options.round !== undefined) await play(options.round);
for (let number = 0; options.round === undefined && !isDone(); number++) {
  const before = Math.floor(tally.of('queries') / PROGRESS_EVERY);
  await play(number);
  if (Math.floor(tally.of('queries') / PROGRESS_EVERY) > before)
    console.error(
      `${tally.of('queries')} queries, ${tally.of('queries that skipped a file and returned rows')} skipping with rows, ${failures()} failures, ${seconds()} s`,
    );
}

const share = (label) => tally.of(label) / Math.max(1, tally.of('queries'));
const [skipping, failedLookups] = [share('queries that skipped a file and returned rows'), share('failed lookup')];
const isSettled = tally.of('queries') >= SETTLED_QUERIES;
const problems = [
  isInterrupted && 'interrupted',
  failures() > 0 && `${failures()} failures`,
  isSettled &&
    options.strategy === 'tightest' &&
    skipping < MIN_SKIPPING_SHARE &&
    'too few queries skipped a file and returned rows',
  isSettled && failedLookups > MAX_FAILED_LOOKUP_SHARE && 'too many lookups failed; --verbose shows them',
].filter(Boolean);
if (options.json) {
  console.log(JSON.stringify({ problems, skipping, failedLookups, counts: tally.counts }));
} else {
  for (const label of Object.keys(tally.counts).sort()) console.log(String(tally.of(label)).padStart(8), label);
  const { user, system } = process.cpuUsage();
  console.log(`${(100 * skipping).toFixed(1)}% of ${tally.of('queries')} queries skipped a file and returned rows.`);
  console.log(
    `${seconds()} s, ${Math.round((user + system) / 1e6)} s of processor time: ${problems.join('; ') || 'passed'}.`,
  );
}
process.exitCode = problems.length > 0 ? 1 : 0;
