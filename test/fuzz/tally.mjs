/** Counts what a run exercised. A generator whose queries skip nothing, or return nothing, proves nothing. */
export class Tally {
  counts = {};

  add(label) {
    this.counts[label] = this.of(label) + 1;
  }

  of(label) {
    return this.counts[label] ?? 0;
  }

  count({ shape }, { rows }, reports) {
    const scans = reports.flatMap((report) => report.scans);
    const skipped = scans.some(({ keptFiles, totalFiles }) => keptFiles < totalFiles);
    this.add('queries');
    this.add(`shape ${shape}`);
    if (skipped && rows.length > 0) {
      this.add('queries that skipped a file and returned rows');
      this.add(`shape ${shape}, skipping with rows`);
    }
    const indexes = scans.flatMap(({ clauses }) =>
      clauses.flatMap(
        ({ index }) => index?.replace(/(?<= including) .*/, '').match(/(?<=^|, |\+ )[a-z-]+|including$/g) ?? [],
      ),
    );
    for (const index of new Set([...indexes, ...scans.flatMap(({ narrowed }) => narrowed ?? [])]))
      this.add(`used ${index}`);
  }
}
