import { isDeepStrictEqual } from 'node:util';

const cell = (value) => (value === null ? null : Object.is(value, -0) ? '-0' : String(value));

/** `min` may return any of the values that compare equal, so these are given one spelling. */
function untied(value) {
  if (typeof value === 'number') return value + 0;
  if (typeof value === 'string') return value.normalize('NFD').replace(/\p{M}/gu, '').toLowerCase();
  return value?.months === undefined
    ? value
    : (BigInt(value.months) * 30n + BigInt(value.days)) * 86_400_000_000n + value.micros;
}

async function read(connection, { sql, values, readBack }, { method, prepared }) {
  if (prepared) {
    prepared.bind(values);
    return prepared.runAndReadAll();
  }
  const reader = await connection[readBack ? 'runAndReadAll' : (method ?? 'runAndReadAll')](sql, values);
  return readBack ? connection.runAndReadAll(readBack) : reader;
}

/** A query's column names, column types and rows, or else its error. */
export async function answerOf(connection, query, how = {}) {
  try {
    const reader = await read(connection, query, how);
    const rows = reader
      .getRows()
      .map((row) => JSON.stringify(row.map((value) => cell(query.ties ? untied(value) : value))));
    return {
      names: reader.columnNames(),
      types: reader.columnTypes().map(String),
      rows: query.ordered ? rows : rows.sort(),
    };
  } catch (error) {
    return { error: error.message.split('\n')[0] };
  }
}

export const agree = isDeepStrictEqual;

export const unordered = (answer) => (answer.rows ? { ...answer, rows: answer.rows.toSorted() } : answer);

/** What plain DuckDB answers when it takes the query as written. */
export async function unoptimizedAnswerOf(connection, query) {
  await connection.run('PRAGMA disable_optimizer');
  const answer = await answerOf(connection, query);
  await connection.run('PRAGMA enable_optimizer');
  return answer;
}

/** Whether DuckDB gives this answer once a single one of its optimizers is turned off. */
export async function hingesOnAnOptimizer(connection, query, answer) {
  try {
    for (const [name] of (await connection.runAndReadAll('FROM duckdb_optimizers()')).getRows()) {
      await connection.run(`SET disabled_optimizers = '${name}'`);
      if (agree(await answerOf(connection, query), answer)) return true;
    }
    return false;
  } finally {
    await connection.run('RESET disabled_optimizers');
  }
}

/** How an answer differs from the expected one, briefly. */
export function difference(expected, actual) {
  if (actual.error) return actual.error;
  const head = ({ names, types }) => names.map((name, index) => `${name} ${types[index]}`).join(', ');
  if (head(expected) !== head(actual)) return `columns ${head(actual)} instead of ${head(expected)}`;
  const without = (rows, others) => {
    const present = new Set(others);
    return (
      rows
        .filter((row) => !present.has(row))
        .slice(0, 3)
        .join(' ') || 'none'
    );
  };
  return `${actual.rows.length} rows instead of ${expected.rows.length}; missing ${without(expected.rows, actual.rows)}; extra ${without(actual.rows, expected.rows)}`;
}
