import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { basename } from 'node:path/posix';
import { describe, expect } from 'vitest';

const aliases = { chromium: ['chromium', 'chromium-browser', 'google-chrome'] };

/** Looks in a variable such as REDIS_SERVER or CHROMIUM, then on the PATH. */
export function findProgram(name) {
  const candidates = (aliases[name] ?? [name]).flatMap((file) =>
    process.env.PATH.split(delimiter).map((folder) => join(folder, file)),
  );
  return process.env[name.toUpperCase().replaceAll('-', '_')] ?? candidates.find(existsSync);
}

/** Whether the tests that need a program can run. It names the skip, and under CI it fails instead. */
export function isInstalled(name) {
  if (findProgram(name)) return true;
  if (process.env.CI) throw new Error(`${name} is not installed, and CI skips nothing`);
  const suite = basename(expect.getState().testPath ?? 'a suite');
  console.warn(`Skipping the tests of ${suite} that need ${name}. \`npm run check\` installs it.`);
  return false;
}

/** A `describe` for tests that need these programs. */
export const describeWith = (...names) => describe.runIf(names.every(isInstalled));
