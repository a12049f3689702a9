/** A way in which the wrapped database did not behave as the plain one. */
export class Difference extends Error {}

/** The names, types and sorted rows of a result. */
export async function contentOf(result) {
  const rows = (await result.getRows()).map((row) => JSON.stringify(row.map((cell) => cell?.toString() ?? null)));
  return { names: result.columnNames(), types: result.columnTypes().map(String), rows: rows.sort() };
}

/** What a call returns, or the first line of its error. The later lines quote SQL, which lakeskip leaves out. */
export async function outcomeOf(call) {
  try {
    return { value: await call() };
  } catch (error) {
    return { error: error.message.split('\n')[0] };
  }
}

export function describe({ value, error }) {
  return error ?? JSON.stringify(value?.rows ? [value.types, ...value.rows] : (value ?? 'done')).slice(0, 300);
}
