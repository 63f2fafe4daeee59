import { basename } from 'node:path';
import { describe, expect } from 'vitest';
import { findProgram } from './find-program.ts';

export { findProgram };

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
