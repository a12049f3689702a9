import { runWithS3 } from '../lib/with-s3.mjs';

await runWithS3('Index objects fetched from S3', 's3-runs.mjs');
