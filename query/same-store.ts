import { isDeepStrictEqual } from 'node:util';
import { Refusal } from '../base/reasons.ts';
import { rowsOf } from '../duckdb/engine.ts';
import { isRemote } from '../lake/paths/identity.ts';
import { STORE_SETTINGS } from '../lake/stores/s3-access.ts';
import type { Request } from './request.ts';
import type { Snapshot } from './user-session.ts';

const SECRETS = 'SELECT storage, secret_string FROM system.main.duckdb_secrets() ORDER BY storage ASC, name ASC';

/**
 * Objects are listed on private connections, and read on the user's. This throws a `Refusal` if the two could reach
 * different stores by the same path, as they do after `SET s3_endpoint = ...` or `BEGIN; CREATE SECRET (...)`.
 */
export async function requireSameStore(
  paths: readonly string[],
  { mirror }: Snapshot,
  { runtime, session }: Request,
): Promise<void> {
  if (!paths.some(isRemote)) return;
  const own = STORE_SETTINGS.find((name) => name in mirror);
  if (own) throw new Refusal('unsupported-source', `this connection has its own ${own}; use a secret or SET GLOBAL`);
  // Nothing can be asked beside an open stream, but no statement runs there either: it is only explained.
  if (session.streaming || !(await session.isInTransaction())) return;
  // A private connection asks first, because a failure on the user's would abort the transaction.
  const committed = await runtime.engine.rows(SECRETS);
  if (!isDeepStrictEqual(await rowsOf(session.connection, SECRETS), committed))
    throw new Refusal('unsupported-source', 'this transaction sees other secrets than the committed ones');
}
