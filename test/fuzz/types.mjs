// The column types. A value is the text that casts to it; `nth` gives ordinary ones in order, and `odd` the traps.
export const text = (value) => (value === null ? 'NULL' : `'${value.replaceAll("'", "''")}'`);
export const name = (value) =>
  /^[a-z]\w*$/.test(value) && value !== 'order' ? value : `"${value.replaceAll('"', '""')}"`;

const pad = (number, width = 2) => String(number).padStart(width, '0');
const instant = (n) => new Date(Date.UTC(2024, 2, 1) + n * 25_200_000).toISOString().slice(0, 19).replace('T', ' ');
const words = (list) => list.split('|');

function integer(sql, bits, signed = true) {
  const [low, high] = signed ? [-(2n ** (bits - 1n)), 2n ** (bits - 1n) - 1n] : [0n, 2n ** bits - 1n];
  const edges = [low, low + 1n, -1n, 0n, high - 1n, high, 2n ** 24n + 1n, 2n ** 53n, 2n ** 53n + 1n, 2n ** 63n];
  const odd = edges.filter((edge) => edge >= low && edge <= high).map(String);
  return {
    sql,
    family: 'number',
    odd,
    nth: (n) => String(signed ? n - 10 : n),
    drifts: ['BIGINT', 'DOUBLE', 'VARCHAR'],
  };
}

function decimal(width, scale) {
  const most = `${'9'.repeat(width - scale)}.${'9'.repeat(scale)}`;
  const odd = [most, `-${most}`, '0', `0.${'1'.padStart(scale, '0')}`, '0.1', '0.3', '-0.5', '2.5'];
  return {
    sql: `DECIMAL(${width},${scale})`,
    family: 'number',
    odd,
    nth: (n) => (n * 0.7 - 9).toFixed(1),
    drifts: ['DOUBLE'],
  };
}

function float(sql, extra) {
  const odd = words(`nan|-nan|inf|-inf|0.0|-0.0|0.1|0.3|16777216|16777217|1e-40|3.4e38|2.5|${extra}`);
  return { sql, family: 'number', ties: true, odd, nth: (n) => (n * 0.35 - 7).toFixed(2), drifts: ['DOUBLE', 'FLOAT'] };
}

function timestamp(sql, extra) {
  const odd = words(
    `infinity|-infinity|1970-01-01 00:00:00|1969-12-31 23:59:59.5|2024-03-10 02:30:00|2024-11-03 01:30:00|2024-03-02 00:00:00|2024-03-01 23:59:59.999999|${extra}`,
  );
  return { sql, family: 'instant', odd, nth: instant, drifts: ['TIMESTAMP', 'DATE', 'TIMESTAMPTZ', 'TIMESTAMP_MS'] };
}

const SYLLABLES = words('al|Bra|cé|do|ECH|fox|gö|ho|İn|ju|ki|li');
const VARCHAR = {
  sql: 'VARCHAR',
  family: 'text',
  ties: true,
  odd: [
    ...words(
      '| |a|A|á|a |ab|AB|it\'s|"q"|a,b|a;b|50%|a_b|a\\b|\\|NULL|007|7|ß|SS|ẞ|İ|ı|K|ΟΔΟΣ|οδος|ǅ|e\u0301|é|\uffff|😀|😀x|\u{10ffff}|$1|--|a\nb',
    ),
    `${'long'.repeat(20)}a`,
    `${'long'.repeat(20)}b`,
    'é'.repeat(70),
  ],
  nth: (n) => `${SYLLABLES[Math.floor(n / 10)]}${SYLLABLES[n % 12]}-${(n * 7919).toString(36)}`,
};

export const TYPES = [
  ...[integer('INTEGER', 32n), integer('BIGINT', 64n)].flatMap((type) => [type, type]),
  ...[integer('TINYINT', 8n), integer('SMALLINT', 16n), integer('HUGEINT', 128n)],
  ...[integer('UTINYINT', 8n, false), integer('UINTEGER', 32n, false), integer('UBIGINT', 64n, false)],
  ...[decimal(4, 1), decimal(9, 2), decimal(18, 6), decimal(38, 10)],
  ...[
    float('FLOAT', '1e-45'),
    float('DOUBLE', '5e-324|1.7976931348623157e308'),
    float('DOUBLE', '0.30000000000000004|9007199254740992'),
  ],
  ...Array(6).fill(VARCHAR),
  {
    sql: 'VARCHAR',
    family: 'number',
    ties: true,
    odd: words('007|7|7.0| 7|+7|1e1|10|-0'),
    nth: String,
    drifts: ['INTEGER'],
  },
  ...Array(2).fill({
    sql: 'DATE',
    family: 'instant',
    odd: words('infinity|-infinity|1970-01-01|1969-12-31|0001-01-01|0044-03-15 (BC)|9999-12-31|2024-02-29|1582-10-10'),
    nth: (n) => instant(n * 4).slice(0, 10),
    drifts: ['TIMESTAMP', 'VARCHAR'],
  }),
  timestamp('TIMESTAMP', '0001-01-01 00:00:00|9999-12-31 23:59:59'),
  timestamp('TIMESTAMPTZ', '2024-11-03 05:30:00+00|2024-11-03 06:30:00+00|1500-01-01 00:00:00'),
  timestamp('TIMESTAMPTZ', '2024-03-01 00:00:00+14|2024-03-10 07:00:00+00'),
  timestamp('TIMESTAMP_NS', '2024-03-02 00:00:00.000000001|2024-03-01 23:59:59.999999999'),
  timestamp('TIMESTAMP_MS', '2024-03-02 00:00:00.001'),
  timestamp('TIMESTAMP_S', '2024-03-02 00:00:01'),
  {
    sql: 'TIME',
    family: 'other',
    odd: words('00:00:00|24:00:00|23:59:59.999999'),
    nth: (n) => `${pad(Math.floor(n / 6))}:${n % 6}0:00`,
  },
  {
    sql: 'TIMETZ',
    family: 'other',
    ties: true,
    odd: words('12:00:00+02|10:00:00+00'),
    nth: (n) => `${pad(Math.floor(n / 6))}:${n % 6}0:00+00`,
  },
  {
    sql: 'INTERVAL',
    family: 'other',
    ties: true,
    odd: words('1 month|30 days|720 hours|24 hours|1 day|0 days|1 year'),
    nth: (n) => `${n} days 1 hour`,
  },
  { sql: 'BOOLEAN', family: 'other', odd: ['true'], nth: (n) => String(n > 100), drifts: ['VARCHAR'] },
  {
    sql: 'UUID',
    family: 'other',
    odd: ['0', '7', '8', 'f'].map((digit) => '00000000-0000-0000-0000-000000000000'.replaceAll('0', digit)),
    nth: (n) => `${pad((n * 2).toString(16))}00aBcD-0000-4000-8000-${pad(n, 12)}`,
    drifts: ['VARCHAR'],
  },
  {
    sql: 'BLOB',
    family: 'other',
    odd: words('|\\x00|\\xFF|\\x7F|\\x80|a|a\\x00|A'),
    nth: (n) => `\\x${pad((n * 2).toString(16))}z`,
  },
  {
    sql: 'JSON',
    family: 'json',
    odd: words('null|{}|[1]|{"k": 1}|{"k":null}|{"k":"1"}|"k"'),
    nth: (n) => `{"k":${n}}`,
  },
];

/** The number of ordinary values that every type has. */
export const ORDINARY = 120;

/** Functions of one value, with `@` for it. Each is used in filters, and sometimes indexed. */
export const FUNCTIONS = {
  number: words(
    'abs(@)|-@|@ + 1|@ * 2|@ / 4|@ // 4|@ % 7|round(@)|floor(@)|1 / @|@::VARCHAR|TRY_CAST(@ AS INTEGER)|@::DOUBLE|TRY_CAST(@ AS FLOAT)|coalesce(@, 3)|nullif(@, 3)|greatest(@, 5)|CASE WHEN @ > 20 THEN @ END',
  ),
  text: [
    ...words(
      "lower(@)|lower(@)|upper(@)|trim(@)|length(@)|left(@, 3)|@[2:4]|reverse(@)|md5(@)|strip_accents(@)|@ COLLATE nocase|@ COLLATE noaccent|TRY_CAST(@ AS INTEGER)|coalesce(@, 'a')|concat(@, 'x')|nullif(@, 'a')|greatest(@, 'b')",
    ),
    "@ || 'x'",
  ],
  instant: words(
    "@::DATE|@::TIMESTAMP|@::TIMESTAMPTZ|@::VARCHAR|dayofyear(@)|hour(@)|date_trunc('day', @)|date_trunc('week', @)|@ + INTERVAL 1 DAY|strftime(@, '%m-%d')|epoch(@)|timezone('Asia/Tokyo', @)|extract(day FROM @)",
  ),
  json: words("(@ ->> 'k')|(@ ->> '$.k')|json_extract(@, '$.k')|TRY_CAST(@ ->> 'k' AS INTEGER)|@::VARCHAR"),
  other: words('@::VARCHAR|hash(@)|[@]|coalesce(@, @)'),
};

/** The types that a family's constants are also cast to. */
export const NEIGHBOURS = {
  number: words('INTEGER|BIGINT|HUGEINT|UBIGINT|UHUGEINT|FLOAT|DOUBLE|DECIMAL(18,1)|DECIMAL(38,20)|DECIMAL(38,0)'),
  instant: words('DATE|TIMESTAMP|TIMESTAMPTZ|TIMESTAMP_NS|TIMESTAMP_MS|TIMESTAMP_S'),
};
