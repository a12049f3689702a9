// Feeds lakeskip's channels and counts to OpenTelemetry. The exporter here prints; in a service, use your collector's.
import { subscribe } from 'node:diagnostics_channel';
import { DuckDBInstance } from '@duckdb/node-api';
import { ConsoleMetricExporter, MeterProvider, PeriodicExportingMetricReader } from '@opentelemetry/sdk-metrics';
import { wrap } from 'lakeskip';
import { flightsLake } from './flights.mjs';

const reader = new PeriodicExportingMetricReader({ exporter: new ConsoleMetricExporter() });
const provider = new MeterProvider({ readers: [reader] });
const meter = provider.getMeter('lakeskip');
const db = wrap(await DuckDBInstance.create());

// Times come from the channels, which carry the events of every instance. The SQL text is left out: it holds values.
const statementTime = meter.createHistogram('lakeskip.statement.duration', { unit: 's' });
subscribe('lakeskip:query', ({ timings, rewrittenSql }) => {
  statementTime.record(timings.total / 1000, { rewritten: rewrittenSql !== undefined });
});
const upkeepTime = meter.createHistogram('lakeskip.upkeep.duration', { unit: 's' });
subscribe('lakeskip:upkeep', ({ action, durationMs, error }) => {
  upkeepTime.record(durationMs / 1000, { action, failed: error !== undefined });
});

// Totals are read from the instance whenever the metrics are collected.
const statements = meter.createObservableCounter('lakeskip.statements');
const files = meter.createObservableCounter('lakeskip.skipped.files');
const bytes = meter.createObservableCounter('lakeskip.skipped.bytes', { unit: 'By' });
const reasons = meter.createObservableCounter('lakeskip.reasons');
const caches = meter.createObservableGauge('lakeskip.cache.size', { unit: 'By' });
meter.addBatchObservableCallback(
  (result) => {
    const stats = db.stats();
    result.observe(statements, stats.statements);
    result.observe(files, stats.skippedFiles);
    result.observe(bytes, stats.skippedBytes);
    for (const [code, count] of Object.entries(stats.reasons)) result.observe(reasons, count, { code });
    for (const [cache, size] of Object.entries(stats.caches)) result.observe(caches, size.bytes, { cache });
  },
  [statements, files, bytes, reasons, caches],
);

const glob = await flightsLake();
await db.indexes.create(glob, { columns: ['origin'] });
const connection = await db.connect();
await connection.run("SELECT count(*) FROM read_parquet($glob) WHERE origin = 'GST'", { glob });
await connection.run('SELECT 42');

// This exports the metrics once more.
await provider.shutdown();
