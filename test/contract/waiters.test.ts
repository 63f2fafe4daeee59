import { createClient } from 'redis';
import { describe, expect, it, onTestFinished } from 'vitest';
import { engines } from '../support/engines.ts';
import { startGateway } from '../support/gateway.ts';

/** A gateway, and a way to ask its engine how many commands are waiting. */
async function startCounting(engine) {
  const gateway = await startGateway({ engine });
  let info = () => gateway.command('INFO', 'clients');
  if (gateway.settings.redis) {
    const redis = await createClient({ url: gateway.settings.redis }).connect();
    onTestFinished(() => redis.destroy());
    info = () => redis.info('clients');
  }
  return { ...gateway, blockedCount: async () => Number(/blocked_clients:(\d+)/.exec(await info())[1]) };
}

describe.each(engines)('blocking pops on $name', (engine) => {
  async function park(gateway, ...args) {
    const before = await gateway.blockedCount();
    const socket = await gateway.connect();
    const popped = socket.send('BLPOP', ...args);
    popped.catch(() => {});
    await expect.poll(() => gateway.blockedCount()).toBe(before + 1);
    return { socket, popped };
  }

  it('serves waiters in the order they came', async () => {
    const gateway = await startCounting(engine);
    const waiters = [
      await park(gateway, 'jobs', 0),
      await park(gateway, 'other', 'jobs', 0),
      await park(gateway, 'jobs', 0),
    ];
    await gateway.command('RPUSH', 'jobs', 'a', 'b', 'c', 'd');

    expect(await Promise.all(waiters.map(({ popped }) => popped))).toEqual(['a', 'b', 'c'].map((job) => ['jobs', job]));
    expect(await gateway.command('LRANGE', 'jobs', 0, -1)).toEqual(['d']);
  });

  it('gives nothing to a waiter that left', async () => {
    const gateway = await startCounting(engine);
    const [gone, patient] = [await park(gateway, 'jobs', 0), await park(gateway, 'jobs', 0)];
    await gone.socket.close();
    await expect.poll(() => gateway.blockedCount()).toBe(1);
    await gateway.command('RPUSH', 'jobs', 'only');

    expect(await patient.popped).toEqual(['jobs', 'only']);
  });

  it('notices a waiter leave behind many requests, and ends the wait behind too many', async () => {
    const gateway = await startCounting(engine);
    const [gone, greedy] = [await park(gateway, 'jobs', 0), await park(gateway, 'jobs', 0)];
    const write = JSON.stringify(['SET', 'k', 'x'.repeat(500_000)]);
    for (let count = 0; count < 2; count++) gone.socket.ws.send(write);
    for (let count = 0; count < 10; count++) greedy.socket.ws.send(write);

    await gone.socket.close();
    await expect(greedy.popped).rejects.toMatchObject({ code: 'LIMIT' });
    await expect.poll(() => gateway.blockedCount()).toBe(0);
    await expect.poll(() => greedy.socket.frames).toHaveLength(11);
  });

  it('keeps pushes flowing to a waiting socket, and its later requests in line', async () => {
    const gateway = await startCounting(engine);
    const socket = await gateway.connect();
    await socket.send('SUBSCRIBE', 'c');
    const replies = socket.batch([
      ['BRPOP', 'jobs', 0],
      ['SET', 'after', '1'],
    ]);
    await expect.poll(() => gateway.blockedCount()).toBe(1);

    await gateway.publish('c', 'meanwhile');
    expect((await socket.nextPushes(2))[1].data).toBe('meanwhile');
    expect(await gateway.command('EXISTS', 'after')).toBe(0);
    await gateway.command('LPUSH', 'jobs', 'go');
    expect(await replies).toMatchObject([{ result: ['jobs', 'go'] }, { result: 'OK' }]);
  });

  it('does not wake a waiter in the middle of a transaction', async () => {
    const gateway = await startCounting(engine);
    const { popped } = await park(gateway, 'jobs', 0);
    expect(await gateway.transact(['RPUSH', 'jobs', 'gone'], ['LPOP', 'jobs'])).toEqual([1, 'gone']);
    await gateway.command('RPUSH', 'jobs', 'kept');

    expect(await popped).toEqual(['jobs', 'kept']);
  });
});
