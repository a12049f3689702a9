import { execFileSync } from 'node:child_process';
import fs from 'node:fs';

const SKIPPED = /\b\d\d? of 1,000 files kept/;

/** Matches where the console exporter prints this text before it goes on to the next metric. */
const metric = (name, text) => new RegExp(`name: 'lakeskip\\.${name}'((?!descriptor)[^])*${text}`);

/** What a program must print, beyond ending well. The worst delay from SFO to JFK was 562 minutes. */
const OUTPUT = {
  'wrap.mjs': [SKIPPED, /\b562n?\b/],
  'kysely.mjs': [SKIPPED, /\b562n?\b/],
  'drizzle.mjs': [SKIPPED, /\b562n?\b/],
  'knex.mjs': [SKIPPED, /\b562n?\b/],
  'arrow.mjs': [/^21 flights from Gustavus/, /\b2194861208 miles/],
  'opentelemetry.mjs': [
    metric('statement.duration', 'rewritten: true'),
    metric('upkeep.duration', "action: 'create'"),
    metric('statements', 'value: 2\\b'),
    metric('skipped.files', 'value: 9\\d\\d\\b'),
    metric('skipped.bytes', 'value: \\d{7}'),
    metric('reasons', "code: 'no-lake'"),
    metric('cache.size', "cache: 'lookups'"),
  ],
};

/** flights.mjs makes the others' lake, and prints nothing. */
const programs = fs.readdirSync('examples').filter((file) => file.endsWith('.mjs') && file !== 'flights.mjs');

test.each(programs)(
  'examples/%s runs',
  (program) => {
    const output = execFileSync(process.execPath, [`examples/${program}`], { encoding: 'utf8', timeout: 280_000 });
    for (const pattern of OUTPUT[program] ?? [/\S/]) expect(output).toMatch(pattern);
  },
  300_000,
);
