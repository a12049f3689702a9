import { createRequire } from 'node:module';

/**
 * Loads a package that no bundler can take in, such as a native addon. It is looked for from the file that holds this
 * code, which may be a user's bundle. A CommonJS bundle has no `import.meta.url`.
 */
export const requireInstalled: NodeJS.Require = createRequire(import.meta.url ?? __filename);
