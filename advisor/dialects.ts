/** The other engines whose SQL a log may hold. The CLI lists them in its help without loading the advisor. */
export const DIALECTS = ['hive', 'spark', 'bigquery', 'trino'] as const;
export type Dialect = (typeof DIALECTS)[number];
