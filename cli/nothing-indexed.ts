import { LakeskipError } from '../base/errors.ts';
import type { IndexStatus } from '../indexes/status.ts';

/**
 * Fails a command after which there are files, but no index that could skip one. The API only warns of that, and a
 * script does not read warnings.
 */
export function requireIndexed({ columns, totalFiles, staleFiles, location }: IndexStatus): void {
  if (location !== undefined && totalFiles === 0) return;
  if (columns.length === 0 || staleFiles === totalFiles)
    throw new LakeskipError('bad-input', 'nothing was indexed; the warnings say why');
}
