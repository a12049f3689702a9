import {
  answer,
  atLeast,
  atMost,
  connectPlain,
  ensureIndexes,
  heading,
  megabytes,
  ms,
  number,
  race,
  slow,
  table,
  targets,
  times,
  wantsContender,
  wantsQuery,
} from '../harness.mjs';
import { casesOn, checked, growth, INDEXED, lakeskipOn, largeLakes, queryMemory } from '../lib/events.mjs';
import { IDEAL_FORMS } from '../lib/ideal.mjs';
import { LANCE_VERSION, openLanceEvents, withoutLance } from '../lib/lance.mjs';

const ROUNDS = 31;
const GAINS = { needle: 60, user: 10 };

const lakes = await largeLakes();
const cases = {};
for (const [size, lake] of Object.entries(lakes)) {
  await ensureIndexes(lake, INDEXED);
  cases[size] = await casesOn(lake, ROUNDS);
}
const filters = Object.values(cases.whole).flatMap((some) => some.map(({ filter }) => filter));
const lanceAnswer = wantsContender('lance') && (await openLanceEvents(lakes.whole, filters).catch(withoutLance));

/** The contenders for one query on one lake. A name's first word is the one that `--contenders` knows. */
async function contendersOn(size, name) {
  const some = cases[size][name];
  const onPlain = async (sqlOf) => {
    const connection = await connectPlain();
    return checked(some, (one) => answer(connection, sqlOf(one, lakes[size])));
  };
  const contenders = {
    plain: slow(await onPlain(({ sql }) => sql)),
    lakeskip: await lakeskipOn(some),
    immutable: await lakeskipOn(some, { freshness: 'immutable' }),
    lance: size === 'whole' && lanceAnswer && checked(some, ({ filter }) => lanceAnswer(filter)),
  };
  for (const [form, sqlOf] of Object.entries(IDEAL_FORMS)) contenders[`ideal ${form}`] = await onPlain(sqlOf);
  return Object.entries(contenders).map(([contender, run]) => [`${contender} ${size}`, run]);
}

/** Both lakes are in one race, so that their lookups are compared under the same load. */
async function measure(name) {
  const contenders = Object.fromEntries([
    ...(await contendersOn('tenth', name)),
    ...(await contendersOn('whole', name)),
  ]);
  const time = await race(contenders, { rounds: ROUNDS });
  const figuresOn = (size) => {
    const [plain, lakeskip, lance] = ['plain', 'lakeskip', 'lance'].map((contender) => time[`${contender} ${size}`]);
    const forms = Object.keys(IDEAL_FORMS).map((form) => time[`ideal ${form} ${size}`]);
    const [lookup, execute] = ['lookup', 'execute'].map(contenders[`lakeskip ${size}`].phase);
    return {
      label: [`\`large-${name}\``, lakes[size].rows],
      plain,
      lakeskip,
      lance,
      immutable: time[`immutable ${size}`],
      immutableLookup: contenders[`immutable ${size}`].phase('lookup'),
      forms,
      ideal: Math.min(...forms),
      lookup,
      execute,
    };
  };
  return { name, tenth: figuresOn('tenth'), whole: figuresOn('whole') };
}

heading(
  'The lake of large files',
  `${lakes.whole.files} Parquet files of a million rows, and the first ${lakes.tenth.files} of them. lakeskip has its default options.`,
);
const results = [];
for (const name of Object.keys(GAINS)) if (wantsQuery(`large-${name}`)) results.push(await measure(name));
const peakBytes = wantsContender('lakeskip') ? await queryMemory(cases.whole) : undefined;

const rows = results.flatMap(({ tenth, whole }) => [tenth, whole]);
table(
  [
    'query',
    'rows',
    'plain DuckDB',
    `Lance ${LANCE_VERSION}`,
    'ideal',
    'lakeskip',
    'of which lookup',
    'of which execution',
    'gain',
  ],
  rows.map(({ label, plain, lance, ideal, lakeskip, lookup, execute }) => [
    ...label,
    ...[plain, lance, ideal, lakeskip, lookup, execute].map(ms),
    times(plain / lakeskip),
  ]),
);
table(
  ['query', 'rows', ...Object.keys(IDEAL_FORMS).map((form) => `ideal: ${form}`)],
  rows.map(({ label, forms }) => [...label, ...forms.map(ms)]),
);
table(
  ['query', 'rows', '`immutable`', 'of which lookup', 'gain'],
  rows.map(({ label, plain, immutable, immutableLookup }) => [
    ...label,
    ms(immutable),
    ms(immutableLookup),
    times(plain / immutable),
  ]),
);
targets([
  ...results.flatMap(({ name, tenth, whole }) => [
    atLeast(`\`large-${name}\` against plain DuckDB`, whole.plain / whole.lakeskip, GAINS[name]),
    atMost(`\`large-${name}\` in the ideal's time`, whole.lakeskip / whole.ideal, 1.3),
    atMost(
      `\`large-${name}\`: the lookup, in its time on a tenth of the rows`,
      growth(whole.lookup, tenth.lookup),
      1.5,
    ),
  ]),
  atMost(`peak memory of a process that looks up ${number(2 * (ROUNDS + 1))} keys`, peakBytes, 300e6, megabytes),
]);
