import { isDeepStrictEqual } from 'node:util';
import type { Functions } from '../sql/catalog.ts';
import type { UserSession } from './user-session.ts';

/**
 * Confirms that the macros which planning has looked into are still the connection's. That takes longer than most
 * lookups, so it runs beside them on a private connection wherever one sees the same macros.
 */
export class MacroCheck {
  readonly #functions: Functions | undefined;
  readonly #session: UserSession;
  readonly #early: Promise<boolean> | undefined;

  /** Without a list of functions, there is nothing to confirm. */
  constructor(functions: Functions | undefined, session: UserSession) {
    this.#functions = functions;
    this.#session = session;
    // A check that fails, for whatever reason, has confirmed nothing.
    if (functions && session.sharesMacros(functions)) this.#early = session.confirmMacros(functions).catch(() => false);
  }

  /** To be awaited before the call ends, so that no private connection is still at work then. */
  async isIdle(): Promise<void> {
    await this.#early;
  }

  /** Nothing else may be running on the user's connection. */
  async pass(): Promise<boolean> {
    if (!this.#functions) return true;
    const holds = await (this.#early ?? this.#session.confirmMacros(this.#functions));
    // Another wrapped connection may have replaced one since.
    return holds && isDeepStrictEqual((await this.#session.functions()).macroIds, this.#functions.macroIds);
  }
}
