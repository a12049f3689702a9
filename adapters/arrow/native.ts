import { createRequire } from 'node:module';
import type * as bindings from '@duckdb/node-bindings';
import { requireInstalled } from '../../base/require.ts';

// The driver has no Arrow export, and its vectors give one JavaScript value at a time. The layer below it gives their
// memory. That layer is the driver's dependency, not ours, so it is resolved from the driver's place.
const driver = requireInstalled.resolve('@duckdb/node-api');

export const native: typeof bindings = createRequire(driver)('@duckdb/node-bindings');

export type NativeVector = bindings.Vector;
