import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runLoad } from './processes.ts';
import { cache, here, PORT } from './systems.ts';

const program = join(cache, 'load');
execFileSync('cc', ['-O2', '-o', program, here('wsload.c')]);

/** Runs the load generator, whose options `wsload.c` describes, and resolves with its figures. */
export async function wsload({ wire, servers, scratch, payload, text }, mode, options, { prefix = [] } = {}) {
  const { path, pubpath, hello, sub } = wire;
  const all = {
    port: PORT,
    pids: servers.pids,
    seconds: 2,
    payload,
    utf8: Number(text === 'utf8'),
    path,
    pubpath,
    hello,
    ...(mode !== 'rpc' && mode !== 'http' && { sub }),
    ...options,
  };
  const args = Object.entries(all)
    .filter(([, value]) => value)
    .map(([name, value]) => {
      if (`${value}`.length < 10_000) return `${name}=${value}`;
      writeFileSync(join(scratch, name), value);
      return `${name}=@${join(scratch, name)}`;
    });
  return JSON.parse(await runLoad([...prefix, program, mode, ...args]));
}
