import { blobPath } from '../storage/home.ts';
import type { Job } from './job.ts';

/** Removes the files that were written under an id. Best effort: what stays behind is garbage that `vacuum` removes. */
export async function discard(id: string, { stores, home }: Job): Promise<void> {
  const store = stores.of(home.folder);
  try {
    await store.remove(
      (await store.list(blobPath(home, id))).map(({ path }) => path),
      home.folder,
    );
  } catch {}
}
