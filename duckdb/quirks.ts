import { DUCKDB_VERSION, IS_DUCKDB_1 } from './version.ts';

/**
 * The ways in which the supported versions of DuckDB differ, each with the SQL that shows it. Other code asks about a
 * quirk, and never about a version. README.md in this folder has what holds on all versions.
 */
export const QUIRKS = {
  /**
   * `SELECT json_serialize_sql('SELECT f(1)')` gives `children` and a typed `value` on 1.5, but `arguments` and a
   * `literal` with its text on 2.0.
   */
  hasFirstTreeShape: IS_DUCKDB_1,

  /**
   * A view's stored text is printed from its tree, with losses. After `CREATE VIEW v AS SELECT 15e-1 AS x`,
   * `SELECT sql FROM duckdb_views()` has `1.5`, which is a DECIMAL and not a DOUBLE.
   */
  hasLossyViewText: IS_DUCKDB_1,

  /**
   * A macro's default is shown without its type. After `CREATE MACRO m(n := 5::BIGINT) AS n`, the error of
   * `SELECT m(1, 2)` lists `m(n := 5)`.
   */
  hasLossyDefaults: IS_DUCKDB_1,

  /**
   * Where one Parquet file's statistics show that all values of a struct's field pass a filter, the struct is tested
   * for NULL instead of the field. So `FROM 'one.parquet' WHERE s.x > 0` also gives the rows in which `s.x` is NULL.
   * Given several files, DuckDB does not look at their statistics.
   */
  mistakesNullFields: !IS_DUCKDB_1,

  /**
   * Under `union_by_name`, the bounds of a column keep the type that it has in the files that a filter on paths has left.
   * Where `v` is an INTEGER from 1 to 9 in `p=1` and a BIGINT in `p=2`,
   * `FROM read_parquet('**', union_by_name = true) WHERE p = 1 AND v < 5` fails with an internal error. So does
   * `GROUP BY v` in place of the second filter.
   */
  mistypesUnitedBounds: IS_DUCKDB_1,

  /**
   * A Parquet file's Bloom filter is asked for a BLOB's printed text, and not for its bytes. Where `b` is `'\xB0'` in many
   * rows, `FROM 'a.parquet' WHERE b = '\xB0'::BLOB` gives none. A join makes such a filter if its smaller side has one key.
   */
  missesBlobs: IS_DUCKDB_1,

  /**
   * `..` in a glob is resolved by the text, and not through a link. Where `link` leads to `disk/in`,
   * `FROM glob('link/../*')` lists `disk` on 1.5, and the folder that holds the link on 2.0.
   */
  resolvesParentByText: !IS_DUCKDB_1,

  /**
   * With a column that comes from the path, the CSV files that were sampled are read like the later ones, with the
   * first file's date format. So `FROM read_csv('*.csv', filename = true)` can give other dates than
   * `SELECT *, filename FROM read_csv('*.csv')`.
   */
  pathColumnsChangeDates: IS_DUCKDB_1,

  /**
   * All JSON columns share one date format, which any sampled file can narrow. Where one file has `{"a": "2024-02-03"}`
   * and another `{"b": "13-02-2024"}`, `FROM '*.json'` may give `a` as VARCHAR. This is so on 1.5.1, and not on 1.5.6.
   */
  sharesJsonDateFormats: /^v1\.5\.[0-5](?!\d)/.test(DUCKDB_VERSION),

  /**
   * Given one column, the reader decides from the whole sample whether that is a key or the line itself. Where a.json
   * is `2`, `FROM read_json(['a.json', 'b.json'], columns = {k: 'JSON'})` gives the lines of b.json whole. DuckDB 2.0
   * decides for each file.
   */
  samplesJsonRecords: IS_DUCKDB_1,

  /** The column of `FROM unnest([1]) AS u` is `unnest` on 1.5. On 2.0 it is `u`, and answers to both names. */
  namesUnnestByAlias: !IS_DUCKDB_1,

  /**
   * DuckDB 2.0 parses `j->'a'->>'b'` as `j->('a'->>'b')`, and then binds it as `(j->'a')->>'b'`, even where the first
   * brackets were written.
   */
  regroupsArrows: !IS_DUCKDB_1,

  /**
   * A row of constants is cast to the types of the row that it is compared with, even if that rounds them. So
   * `FROM range(5) t(k) WHERE (k, 1) = (3.4, 1)` gives 3. Nothing is rounded unless all members are constants that fit.
   */
  roundsRowConstants: IS_DUCKDB_1,

  /**
   * A cast just above a CSV scan is made by the reader, from the field's text. Where `x` is `1.50` and read as DOUBLE,
   * `SELECT x::VARCHAR FROM 'a.csv'` gives `1.50`, but `1.5` with `WHERE id > 0`.
   */
  castsInCsvReader: !IS_DUCKDB_1,

  /** `FROM glob('*.csv')` gives `./a.csv` on 1.5, and `a.csv` on 2.0. */
  dotsBareGlobs: IS_DUCKDB_1,
} as const;

/**
 * Below these words, DuckDB 2.0 fetches the columns of a Parquet scan late, and then fails with an internal error on a
 * filter on a virtual column: `FROM (FROM '*.parquet' WHERE file_index IN (1)) ORDER BY k LIMIT 1`.
 */
export const LATE_FETCH_WORDS = ['limit', 'fetch', 'sample', 'tablesample', 'over'];
