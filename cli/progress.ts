import { SingleBar } from 'cli-progress';
import type { Progress } from '../base/status.ts';

export interface ProgressBar {
  update(progress: Progress): void;
  /** Clears the bar. The next update draws it again. */
  stop(): void;
}

/** A bar on stderr that starts anew with each phase. Where stderr is no terminal, nothing is drawn. */
export function progressBar(): ProgressBar {
  const bar = new SingleBar({
    format: '{phase} [{bar}] {percentage}% of {total} files, {duration_formatted}',
    stream: process.stderr,
    clearOnComplete: true,
  });
  let shown: Progress['phase'] | undefined;
  return {
    update({ phase, done, total }) {
      if (phase !== shown) {
        bar.stop();
        bar.start(total, done, { phase });
        shown = phase;
      }
      bar.setTotal(total);
      bar.update(done);
    },
    stop() {
      bar.stop();
      shown = undefined;
    },
  };
}

export async function withProgress<T>(work: (onProgress: (progress: Progress) => void) => Promise<T>): Promise<T> {
  const bar = progressBar();
  try {
    return await work(bar.update);
  } finally {
    bar.stop();
  }
}
