// For `node --require`: makes both builds of the bitmaps fail to load, as in a broken installation.
const Module = require('node:module');

const resolveFilename = Module._resolveFilename;
Module._resolveFilename = (request, ...rest) => {
  if (request.startsWith('roaring')) throw new Error(`Cannot find module '${request}'`);
  return resolveFilename(request, ...rest);
};
