import fs from 'node:fs';
import { dirname } from 'node:path';
import { z } from 'zod';
import { LakeskipError, messageOf } from '../base/errors.ts';
import type { QueryReport } from '../base/report.ts';
import { audienceOf, restrictTo } from '../lake/stores/audience.ts';

const BLOCK_BYTES = 64 * 1024;

/** The file of `query --record`. */
export interface ReportLog {
  append(reports: readonly QueryReport[]): Promise<void>;
  close(): Promise<void>;
}

/**
 * Opens a log of reports, and refuses any other file that has content, since appending to it would ruin it.
 * A new log is private, because later reports may hold the values and paths of any lake.
 */
export async function openReportLog(path: string): Promise<ReportLog> {
  const file = await fs.promises.open(path, 'a', 0o600).catch(cannotRecord);
  try {
    // A pipe or a terminal has no content to harm, and reading from it would wait.
    const stats = await file.stat();
    const separator = stats.isFile() && stats.size > 0 ? await separatorAfter(path, stats.size) : '';
    return {
      async append(reports) {
        if (stats.isFile()) {
          const real = await fs.promises.realpath(path).catch(cannotRecord);
          const named = reports.flatMap(({ scans }) =>
            scans.flatMap(({ files, copiedFiles = [] }) => [...files, ...copiedFiles]),
          );
          restrictTo(audienceOf(named, dirname(real)), [real]);
        }
        await file
          .appendFile(separator + reports.map((report) => `${JSON.stringify(report)}\n`).join(''))
          .catch(cannotRecord);
      },
      close: () => file.close(),
    };
  } catch (error) {
    await file.close();
    throw error;
  }
}

/** Checks that a file starts with a report, and gives the line break that it lacks if its last report was cut short. */
async function separatorAfter(path: string, size: number): Promise<string> {
  const file = await fs.promises.open(path, 'r').catch(cannotRecord);
  const read = async (position: number): Promise<Buffer> => {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(BLOCK_BYTES), 0, BLOCK_BYTES, position);
    return buffer.subarray(0, bytesRead);
  };
  try {
    let block = await read(0);
    const blocks = [block];
    // A large file of another kind may have no line break at all, so it is not read on.
    const mayBeLog = block.toString().startsWith('{') && block.includes('"sql":');
    for (let position = block.length; mayBeLog && block.length > 0 && !block.includes('\n'); position += block.length) {
      block = await read(position);
      blocks.push(block);
    }
    if (!isRecordedReport(Buffer.concat(blocks).toString().split('\n', 1)[0] ?? ''))
      throw new LakeskipError(
        'bad-input',
        `${path} is not a log of reports, so --record leaves it alone; name a new file`,
      );
    return (await read(size - 1)).toString().startsWith('\n') ? '' : '\n';
  } finally {
    await file.close();
  }
}

const wholeReport = z.object({
  sql: z.string(),
  scans: z.array(z.unknown()),
  timings: z.object({ total: z.number() }),
});

/** Whether a line is a report as `query --record` writes it. A user's JSON with a field `sql` is not. */
function isRecordedReport(line: string): boolean {
  try {
    return wholeReport.safeParse(JSON.parse(line)).success;
  } catch (error) {
    if (error instanceof SyntaxError) return false;
    throw error;
  }
}

function cannotRecord(cause: unknown): never {
  throw new LakeskipError('storage', `cannot record reports: ${messageOf(cause)}`, { cause });
}
