import fc from 'fast-check';
import { command, keys } from './command.mjs';

const hasAppender = (world) => world.plain.appender !== undefined;

/** The appender fills the table that joins take their keys from, and stays open while other commands run. */
export const appenders = [
  command('append', { keys, isFlushed: fc.boolean() }, (world, drawn) =>
    world.both(`append ${drawn.keys} to wanted${drawn.isFlushed ? ' and flush' : ''}`, async (side) => {
      side.appender ??= await side.connection.createAppender('wanted');
      for (const key of drawn.keys) {
        side.appender.appendBigInt(BigInt(key));
        side.appender.endRow();
      }
      if (drawn.isFlushed) side.appender.flushSync();
    }),
  ),
  command('closeAppender', {}, (world) => world.closeAppender(), hasAppender),
];
