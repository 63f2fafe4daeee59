import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

const aliases = { chromium: ['chromium', 'chromium-browser', 'google-chrome'] };

/** Looks in a variable such as REDIS_SERVER or CHROMIUM, then on the PATH. */
export function findProgram(name) {
  const candidates = (aliases[name] ?? [name]).flatMap((file) =>
    process.env.PATH.split(delimiter).map((folder) => join(folder, file)),
  );
  return process.env[name.toUpperCase().replaceAll('-', '_')] ?? candidates.find(existsSync);
}
