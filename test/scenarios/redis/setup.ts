import { expect } from 'vitest';
import { startGateway } from '../../support/gateway.ts';
import { startProxy } from '../../support/proxy.ts';
import { startRedis } from '../../support/redis-server.ts';

/** A gateway that reaches its Redis through a proxy, and a back end that reaches it directly. */
export async function startDeployment({ redisArgs, ...options } = {}) {
  const redis = await startRedis(redisArgs);
  const proxy = await startProxy(redis.port);
  const gateway = await startGateway({ redis: `redis://127.0.0.1:${proxy.port}`, ...options });
  const backEnd = await redis.connect();
  return {
    redis,
    proxy,
    gateway,
    backEnd,
    /** The proxy's newest link for `commands`, `messages` or a `lease`. */
    link: (purpose) => [...proxy.links].findLast(({ opening }) => opening.includes(`keywire:${purpose}`)),
    untilBlocked: (count) =>
      expect.poll(() => backEnd.send('INFO', 'clients')).toContain(`\nblocked_clients:${count}\r`),
  };
}

export const readiness = async (gateway) => (await fetch(`${gateway.url}/readyz`)).status;

export const connectMany = (gateway, count) => Promise.all(Array.from({ length: count }, () => gateway.connect()));
