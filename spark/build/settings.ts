/** Whatever the user's configuration says, keys depend on none of it. */
export const SETTINGS = {
  'spark.sql.ansi.enabled': 'true',
  'spark.sql.caseSensitive': 'false',
  'spark.sql.parser.escapedStringLiterals': 'false',
  'spark.sql.files.ignoreCorruptFiles': 'false',
  'spark.sql.files.ignoreMissingFiles': 'false',
  'spark.sql.legacy.parquet.nanosAsLong': 'true',
  'spark.sql.parquet.int96TimestampConversion': 'false',
  'spark.sql.parquet.datetimeRebaseModeInRead': 'CORRECTED',
  'spark.sql.parquet.int96RebaseModeInRead': 'CORRECTED',
  // Footer statistics can be wrong.
  'spark.sql.parquet.filterPushdown': 'false',
};
