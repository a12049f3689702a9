import { type Channel, channel } from 'node:diagnostics_channel';
import type { Removed } from '../base/status.ts';
import type { IndexStatus } from '../indexes/status.ts';

/** One call of `db.indexes`, or one round of a watcher, that has ended. */
export interface UpkeepEvent {
  readonly action: 'create' | 'refresh' | 'watch' | 'status' | 'drop' | 'vacuum';
  readonly source: string;
  readonly durationMs: number;
  /** What the call resolved to. A round over a folder may have both this and an `error`. */
  readonly result?: IndexStatus | Removed;
  readonly error?: unknown;
}

/** Carries the `QueryReport` of each statement that ran. */
export const queryChannel: Channel = channel('lakeskip:query');

const upkeepChannel: Channel = channel('lakeskip:upkeep');

/** Starts the clock. The function that it returns publishes the event. */
export function beginUpkeep(
  action: UpkeepEvent['action'],
  source: string,
): (outcome: Pick<UpkeepEvent, 'result' | 'error'>) => void {
  const started = performance.now();
  return (outcome) => {
    const event: UpkeepEvent = { action, source, durationMs: performance.now() - started, ...outcome };
    upkeepChannel.publish(event);
  };
}
