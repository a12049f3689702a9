import { messageOf } from '../base/errors.ts';

/** Calls a function of the user's, and does not wait for it. Its failure is its own, and becomes a process warning. */
export function notify<T>(name: string, listener: ((value: T) => void) | undefined, value: T): void {
  const warn = (error: unknown): void => process.emitWarning(`lakeskip: ${name} failed: ${messageOf(error)}`);
  try {
    const returned: unknown = listener?.(value);
    if (returned instanceof Promise) returned.catch(warn);
  } catch (error) {
    warn(error);
  }
}
