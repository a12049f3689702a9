import {
  parseColumns,
  parseDuration,
  parseFreshness,
  parseSetting,
  parseShare,
  parseSize,
} from '../../cli/arguments.ts';
import { awsSecretSql } from '../../cli/aws-secret.ts';

test('columns split only at outer commas, and take a kind after one colon', () => {
  const list = `a, b:hash,"c,d:e","f:g":files,substr(h, 1, 2),i::DATE,i::DATE:ranges,j->>'$.k,l':substring`;
  expect(parseColumns(list, ['earlier'])).toEqual([
    'earlier',
    'a',
    { column: 'b', kind: 'hash' },
    '"c,d:e"',
    { column: '"f:g"', kind: 'files' },
    'substr(h, 1, 2)',
    'i::DATE',
    { column: 'i::DATE', kind: 'ranges' },
    { column: "j->>'$.k,l'", kind: 'substring' },
  ]);
});

test('a column may include others', () => {
  expect(parseColumns('a INCLUDE (b, "c,d"),include,e:rows include(),"f include (g)"')).toEqual([
    { column: 'a', include: ['b', '"c,d"'] },
    'include',
    { column: 'e', kind: 'rows', include: [] },
    '"f include (g)"',
  ]);
});

test('durations, shares, sizes, freshness and settings', () => {
  expect(['0', '250ms', '1.5s', '2m', '1h', '7d'].map(parseDuration)).toEqual([0, 250, 1500, 120e3, 3600e3, 604800e3]);
  expect(['10%', '0.25', '150%'].map(parseShare)).toEqual([0.1, 0.25, 1.5]);
  expect(['1B', '64MB', '1.5 gb', '96MiB'].map(parseSize)).toEqual([1, 64e6, 1.5e9, 96 * 2 ** 20]);
  expect(['immutable', '30s'].map(parseFreshness)).toEqual(['immutable', { maxAgeMs: 30_000 }]);
  expect(parseSetting('b=x=y', { a: '1' })).toEqual({ a: '1', b: 'x=y' });
});

test.each([
  [parseColumns, 'a,,b'],
  [parseColumns, ''],
  [parseColumns, 'a include (b,)'],
  [parseDuration, '10'],
  [parseDuration, '-1s'],
  [parseShare, '10'],
  [parseShare, '%'],
  [parseShare, '5MB'],
  [parseSize, '64'],
  [parseSize, '0MB'],
  [parseFreshness, 'fresh'],
  [parseSetting, '=1'],
])('%p refuses %p', (parse, argument) => {
  expect(() => parse(argument)).toThrow(expect.objectContaining({ code: 'commander.invalidArgument' }));
});

describe('AWS variables', () => {
  const keys = { AWS_ACCESS_KEY_ID: 'id', AWS_SECRET_ACCESS_KEY: "it's" };

  test('become a temporary secret, with values as text', () => {
    const env = { ...keys, AWS_SESSION_TOKEN: 't', AWS_DEFAULT_REGION: 'r', AWS_ENDPOINT_URL: 'http://127.0.0.1:9/' };
    expect(awsSecretSql(env)).toBe(
      `CREATE TEMPORARY SECRET "~aws_environment" (TYPE s3, KEY_ID 'id', SECRET 'it''s', SESSION_TOKEN 't', ` +
        `REGION 'r', ENDPOINT '127.0.0.1:9', USE_SSL 'false', URL_STYLE 'path')`,
    );
  });

  test('make none without keys or an endpoint', () => {
    expect(awsSecretSql({ AWS_REGION: 'r', AWS_ACCESS_KEY_ID: '' })).toBeUndefined();
  });

  test('are refused when incomplete or malformed', () => {
    expect(() => awsSecretSql({ AWS_ACCESS_KEY_ID: 'id' })).toThrow('set both');
    expect(() => awsSecretSql({ ...keys, AWS_ENDPOINT_URL_S3: 'localhost:9' })).toThrow("'localhost:9' is not");
  });
});
