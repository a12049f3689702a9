#!/usr/bin/env node
// The command starts as CommonJS, which spares it the time that Node takes to set up its loader of ES modules.
const modules: { enableCompileCache?(): unknown } = require('node:module');

// From Node 22 on, this keeps the compiled code of all modules that are loaded after it, for the next run.
modules.enableCompileCache?.();
void import('./main.ts');
