import { startChild } from './child.ts';
import { findProgram } from './installed.ts';
import { freePort, scratchDirectory } from './scratch.ts';

/** A real Redis of the test's own. Set REDIS_SERVER to try another build, such as Valkey's. */
export async function startRedis(extraArgs = []) {
  const port = await freePort();
  const args = ['--port', port, '--bind', '127.0.0.1', '--save', '', '--dir', scratchDirectory(), ...extraArgs];
  const redis = {
    port,
    url: `redis://127.0.0.1:${port}`,
    process: undefined,
    async start() {
      redis.process = startChild(findProgram('redis-server'), args);
      await redis.process.printed(/ready to accept connections/i);
    },
    stop: (signal) => redis.process.kill(signal),
  };
  await redis.start();
  return redis;
}
