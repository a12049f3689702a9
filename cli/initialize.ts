import { readFile } from 'node:fs/promises';
import type { DuckDBConnection } from '@duckdb/node-api';
import { LakeskipError, messageOf } from '../base/errors.ts';
import { causeOf } from '../duckdb/failures.ts';
import { splitStatements } from '../sql/statements.ts';
import { isWord, tokenize } from '../sql/tokens.ts';
import { awsSecretSql } from './aws-secret.ts';

/**
 * Runs the init file, and gives DuckDB the environment's AWS credentials if the file or `paths` concern S3.
 *
 * Creating the secret makes DuckDB load httpfs, or even download it. So local work gets no secret, and the
 * secret comes after the file's own last LOAD, but before the rest, which may define views over a bucket.
 */
export async function initialize(connection: DuckDBConnection, file: string | undefined, paths: string): Promise<void> {
  const fail = (cause: unknown): never => {
    throw new LakeskipError('bad-input', `init file ${file}: ${messageOf(cause)}`, { cause });
  };
  const runAll = async (statements: readonly string[]): Promise<void> => {
    for (const statement of statements) await connection.run(statement).catch(fail);
  };
  const init = file === undefined ? '' : await readFile(file, 'utf8').catch(fail);
  const statements = splitStatements(init).filter((statement) => tokenize(statement).length > 0);
  const afterLoads = statements.findLastIndex((statement) => isWord(tokenize(statement)[0], 'load')) + 1;

  await runAll(statements.slice(0, afterLoads));
  const secret = /\bs3[an]?:\/\/|httpfs/i.test(`${paths}\n${init}`) ? awsSecretSql(process.env) : undefined;
  if (secret !== undefined) {
    await connection.run(secret).catch((error: unknown) => {
      // The error is not kept as the cause: its excerpt of the statement would show the keys.
      throw new LakeskipError('storage', `cannot give DuckDB the AWS credentials: ${causeOf(error)}`);
    });
  }
  await runAll(statements.slice(afterLoads));
}
