import fc from 'fast-check';
import { LAKES, ROWS, SPARE_KEYS } from '../lakes.mjs';

export const lake = fc.constantFrom(...LAKES);
export const source = fc.constantFrom(...LAKES, 'link', 'relative');
export const spareKey = fc.constantFrom(...SPARE_KEYS);
export const key = fc.oneof({ arbitrary: fc.nat(ROWS + 50), weight: 4 }, { arbitrary: spareKey, weight: 1 });
export const keys = fc.array(key, { minLength: 1, maxLength: 3 });

/** The arbitrary for one kind of command. The plain database is the model, so both of fast-check's arguments are the world. */
export function command(name, fields, run, isPossible = () => true) {
  return fc.record(fields).map((drawn) => ({
    check: isPossible,
    run(world) {
      world.observer.count('commands');
      return run(world, drawn);
    },
    toString: () => `${name} ${JSON.stringify(drawn)}`,
  }));
}
