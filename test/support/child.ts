import { spawn } from 'node:child_process';
import { onTestFinished } from 'vitest';

/** A child process that is killed when the test ends, with everything it has printed. */
export function startChild(file, args, options = {}) {
  const child = spawn(file, args.map(String), options);
  const exited = new Promise((resolve) => child.on('close', (code, signal) => resolve(code ?? signal)));
  const handle = {
    child,
    exited,
    stdout: '',
    stderr: '',
    kill(signal = 'SIGKILL') {
      child.kill(signal);
      return exited;
    },
    /** Resolves with the match once the output holds it; rejects if the process ends first. */
    printed: (pattern) =>
      new Promise((resolve, reject) => {
        const look = () => {
          const match = pattern.exec(handle.stdout + handle.stderr);
          if (!match) return;
          for (const stream of ['stdout', 'stderr']) child[stream].off('data', look);
          resolve(match);
        };
        for (const stream of ['stdout', 'stderr']) child[stream].on('data', look);
        exited.then(() => reject(new Error(`${file} ended before ${pattern}:\n${handle.stdout}${handle.stderr}`)));
        look();
      }),
  };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].on('data', (chunk) => {
      handle[stream] += chunk;
    });
  }
  onTestFinished(() => handle.kill());
  return handle;
}
