import { resolve } from 'node:path';

// A folder where another version of the DuckDB driver is installed, to test against that one.
const otherDuckDB = process.env.LAKESKIP_DUCKDB;

// Jest loads every module as CommonJS, so it has to compile the packages that ship as ES modules only.
const esmOnly = '(p-limit|yocto-queue)';

export default {
  testMatch: ['<rootDir>/test/**/*.test.ts'],
  // These need a server or a browser, and each has its own npm script.
  testPathIgnorePatterns: process.env.LAKESKIP_SUITE ? [] : ['/test/(s3|spark|examples)/'],
  modulePathIgnorePatterns: ['<rootDir>/.cache/'],
  moduleNameMapper: {
    // The same WebAssembly, as CommonJS.
    '^roaring-wasm/browser$': 'roaring-wasm',
    ...(otherDuckDB ? { '^(@duckdb/node-(api|bindings))$': resolve(otherDuckDB, 'node_modules/$1') } : {}),
  },
  transform: { [`\\.ts$|/node_modules/${esmOnly}/`]: ['@swc/jest', { jsc: { target: 'es2023' } }] },
  transformIgnorePatterns: [`/node_modules/(?!${esmOnly}/)`],
  // By default Jest leaves one core idle, which on two cores doubles the time.
  maxWorkers: '100%',
  testTimeout: 120_000,
};
