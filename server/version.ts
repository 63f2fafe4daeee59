import { createRequire } from 'node:module';
import { dirname } from 'node:path';

const require = createRequire(import.meta.url);

export const VERSION: string = require('keywire/package.json').version;

export const PACKAGE_ROOT = dirname(require.resolve('keywire/package.json'));

/** The Redis release whose behaviour Keywire follows. Clients choose their commands by it. */
export const REDIS_VERSION = '7.2.0';
