import { runWithS3 } from '../lib/with-s3.mjs';

await runWithS3('S3', 's3.mjs');
