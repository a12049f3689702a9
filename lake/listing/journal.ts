import { Worker } from 'node:worker_threads';

/*
 * A folder's times say that something in it has changed, but not what. A file may have been renamed over any other, so
 * finding out takes a `stat` of each. For a large folder, Linux's inotify is asked instead. It queues an event within the
 * very call that changes the folder, so whoever has emptied the queue knows of every change that is complete.
 *
 * A full queue drops events, and Node does not say so. All watchers of a thread share one queue. So the journals have a
 * thread of their own, where every event is counted, and they are given up when the count comes near the queue's size.
 */

/** A moment in the journal of one folder. */
export interface Bookmark {
  readonly device: number;
  readonly inode: number;
  readonly time: number;
}

export interface Changes {
  readonly bookmark: Bookmark;
  /** The entries that came, went or changed since the given bookmark. Absent if the journal does not reach back so far. */
  readonly names: readonly string[] | undefined;
}

const MAX_FOLDERS = 256;
/** The journals start anew once they hold this many names together. That also ends those that nobody reads any more. */
const MAX_NAMES = 20_000;

/**
 * It is text, so that it needs no file of its own under a bundler. An event that has the folder's own name may mean that
 * the folder is gone. Journals are only ever closed all together, because the events of a closed one would not be counted.
 */
const KEEPER = `
const fs = require('node:fs');
const { basename } = require('node:path');
const { parentPort } = require('node:worker_threads');
const queueSize = Number(fs.readFileSync('/proc/sys/fs/inotify/max_queued_events', 'utf8'));
const journals = new Map();
let [time, held, burst] = [0, 0, 0];

function closeAll() {
  for (const { watcher } of journals.values()) watcher.close();
  journals.clear();
  held = 0;
}

function open(folder) {
  const changedAt = new Map();
  const watcher = fs.watch(folder, (_, name) => {
    if (burst++ === 0) setImmediate(() => (burst = 0));
    if (!changedAt.has(name)) held++;
    changedAt.set(name, ++time);
    if (!name || name === basename(folder) || held > ${MAX_NAMES} || !(burst < queueSize / 2)) closeAll();
  });
  return { watcher: watcher.on('error', closeAll), changedAt, openedAt: ++time };
}

function changesIn(folder, since) {
  const { dev: device, ino: inode } = fs.statSync(folder);
  const key = device + ':' + inode;
  if (!journals.has(key) && journals.size < ${MAX_FOLDERS}) {
    journals.set(key, open(folder));
    const now = fs.statSync(folder, { throwIfNoEntry: false });
    if (now?.dev !== device || now.ino !== inode) closeAll();
  }
  const journal = journals.get(key);
  if (!journal) return undefined;
  const reaches = since?.device === device && since.inode === inode && since.time >= journal.openedAt;
  const names = reaches ? [...journal.changedAt.keys()].filter((name) => journal.changedAt.get(name) > since.time) : undefined;
  return { bookmark: { device, inode, time }, names };
}

// Between two turns of the event loop, the queue has been emptied.
parentPort.on('message', ({ folder, since }) => setImmediate(() => setImmediate(() => {
  try {
    parentPort.postMessage(changesIn(folder, since));
  } catch {
    parentPort.postMessage(undefined);
  }
})));`;

let keeper: Worker | 'unavailable' | undefined = process.platform === 'linux' ? undefined : 'unavailable';
/** The thread answers in the order in which it was asked. */
const waiting: ((changes: Changes | undefined) => void)[] = [];

/** Starts a folder's journal if it has none. Gives nothing where none can be kept, and the folder must then be read. */
export function changesIn(folder: string, since?: Bookmark): Promise<Changes | undefined> {
  const worker = startKeeper();
  if (!worker) return Promise.resolve(undefined);
  return new Promise((resolve) => {
    waiting.push(resolve);
    worker.ref();
    worker.postMessage({ folder, since });
  });
}

function startKeeper(): Worker | undefined {
  const giveUp = (): void => {
    keeper = 'unavailable';
    for (const resolve of waiting.splice(0)) resolve(undefined);
  };
  try {
    if (keeper === undefined) {
      const worker = new Worker(KEEPER, { eval: true, execArgv: [], env: {} }).on('error', giveUp).on('exit', giveUp);
      keeper = worker.on('message', (changes: Changes | undefined) => {
        waiting.shift()?.(changes);
        if (waiting.length === 0) worker.unref();
      });
    }
  } catch {
    giveUp();
  }
  return typeof keeper === 'object' ? keeper : undefined;
}
