import { changesOf } from '../../sql/changes.ts';

const named = (sql) => Object.entries(changesOf(sql)).flatMap(([name, value]) => (value === true ? name : value || []));

test.each([
  ["/* set */ SELECT 'begin; create macro' FROM t", []],
  ['-- note\n((FROM t))', []],
  ['UPDATE t SET "end" = CASE WHEN a THEN 1 END', []],
  ["COPY (FROM t) TO 'x.csv'", []],
  ["COPY t TO 'x.csv'", []],
  ["COPY t FROM 'x.csv'", []],
  ['SET GLOBAL "Enable_External_Access" = false', ['catalog', 'settings', 'sandbox']],
  ['EXPLAIN ANALYZE FROM t', []],
  ['BEGIN', ['begins']],
  ['START TRANSACTION', ['begins']],
  ['/* done */ END;', ['ends']],
  ['BEGIN; INSERT INTO t VALUES (1); COMMIT', ['unknown']],
  ['CREATE TABLE "macro" (start INT)', ['catalog']],
  ['CREATE MACRO m(x) AS x', ['catalog', 'functions']],
  ['CREATE TEMP VIEW v AS FROM t', ['catalog', 'views']],
  ["EXPLAIN ANALYZE SET TimeZone = 'UTC'", ['catalog', 'settings']],
  ["SELECT 1; ATTACH 'x.db'", ['catalog', 'functions', 'attaches']],
  ['COPY FROM DATABASE a TO b', ['catalog', 'functions', 'views']],
  ['PRAGMA threads = 2', ['catalog', 'settings']],
  ['CALL enable_logging()', ['catalog', 'settings']],
  ['CALL dbgen(sf = 0)', ['catalog', 'functions', 'settings', 'views', 'attaches', 'sandbox']],
  ["PRAGMA copy_database('a', 'b')", ['catalog', 'functions', 'settings', 'views', 'attaches', 'sandbox', 'unknown']],
])('%j changes %j', (sql, expected) => {
  expect(named(sql)).toEqual(expected);
});
