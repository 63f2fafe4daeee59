import { expect, it } from 'vitest';
import { startGateway } from '../../support/gateway.ts';
import { describeWith } from '../../support/installed.ts';
import { startRedis } from '../../support/redis-server.ts';
import { connectMany, startDeployment } from './setup.ts';

describeWith('redis-server')('what one request can reach on a shared Redis', () => {
  it('keeps a wait off the shared link when its BLOCK ends in a NUL byte, which Redis ignores', async () => {
    const { gateway, untilBlocked } = await startDeployment();
    const [reader, writer] = await connectMany(gateway, 2);
    const read = reader.send('XREAD', 'BLOCK\0', 0, 'STREAMS', 'log', '$');
    await untilBlocked(1);

    expect(await writer.send('XADD', 'log', '1-1', 'a', 'b')).toBe('1-1');
    expect(await read).toEqual([['log', [['1-1', ['a', 'b']]]]]);
  });

  it('lets no option slip past the access check behind a NUL byte', async () => {
    const rules = [
      { keys: 'dropbox:*', allow: ['write'] },
      { keys: '*:public', allow: ['read'] },
    ];
    const { gateway, backEnd } = await startDeployment({ rules });
    await backEnd.send('SET', 'dropbox:text', 'secret');
    await backEnd.send('ZADD', 'dropbox:bids', '42', 'bob');
    await backEnd.send('XADD', 'private', '1-1', 'text', 'secret');
    const eve = await gateway.user('eve');

    const frames = await eve.batch([
      ['SET', 'dropbox:text', 'x', 'NX', 'GET\0'],
      ['ZADD', 'dropbox:bids', 'INCR\0', 0, 'bob'],
      ['ZADD', 'dropbox:bids', 'XX\0', 'INCR', 0, 'bob'],
      ['XREAD', 'STREAMS\0', 'private', 'STREAMS', '0\0:public', '0'],
    ]);

    expect(frames.map(({ code, result }) => code ?? result)).toEqual(Array(4).fill('NOPERM'));
  });

  it("copies and flushes only within the URL's database", async () => {
    const redis = await startRedis();
    const neighbour = await redis.connect();
    const socket = await (await startGateway({ redis: `${redis.url}/3` })).connect();
    await neighbour.send('SET', 'k', 'theirs');
    await socket.send('SET', 'k', 'ours');
    const refused = { code: 'ERR', message: expect.stringContaining('databases other than 0') };

    expect(await socket.send('COPY', 'k', 'DB', 'db', 0, 'REPLACE')).toBe(1);
    expect(await socket.send('GET', 'DB')).toBe('ours');
    expect(await socket.request('COPY', 'k', 'k', 'DB', 5)).toMatchObject(refused);
    expect(await socket.transact(['COPY', 'k', 'k', 'DB\0', 5], ['FLUSHALL'], ['DBSIZE'])).toMatchObject([
      { code: 'ERR' },
      'OK',
      0,
    ]);

    expect(await neighbour.send('MGET', 'k', 'DB')).toEqual(['theirs', null]);
    expect(await neighbour.send('INFO', 'keyspace')).not.toContain('db5');
  });

  it('scans in short pages for a pattern that is costly to match, and still finds everything', async () => {
    const gateway = await startGateway({ redis: (await startRedis()).url });
    const members = Array.from({ length: 300 }, (_, n) => `${n}`.padStart(300, 'a'));
    await gateway.command('SADD', 'set', ...members);
    const pages = [];
    for (let cursor = '0'; cursor !== '0' || pages.length === 0; cursor = pages.at(-1)[0]) {
      pages.push(await gateway.command('SSCAN', 'set', cursor, 'COUNT', 1000, 'MATCH', `*${'a?'.repeat(100)}*`));
    }

    expect(pages.length).toBeGreaterThan(10);
    expect(new Set(pages.flatMap(([, page]) => page))).toEqual(new Set(members));
  });

  it.each(['HSCAN', 'SSCAN', 'ZSCAN'])('refuses %s with a pattern long enough to keep Redis busy', async (name) => {
    const socket = await (await startDeployment()).gateway.connect();

    expect(await socket.request(name, 'k', 0, 'MATCH', 'a'.repeat(1025))).toMatchObject({ code: 'LIMIT' });
    expect(await socket.send(name, 'k', 0, 'MATCH', 'a'.repeat(1024))).toEqual(['0', []]);
  });

  it("leaves others' subscriptions alone when a socket leaves the empty name", async () => {
    const { gateway, backEnd } = await startDeployment();
    const [listener, other] = await connectMany(gateway, 2);
    await listener.send('SUBSCRIBE', 'news');
    await listener.send('PSUBSCRIBE', 'n*');
    await listener.takePushes();

    await other.batch([['SUBSCRIBE', ''], ['PSUBSCRIBE', ''], ['UNSUBSCRIBE'], ['PUNSUBSCRIBE'], ['PUBSUB', 'NUMPAT']]);
    await backEnd.send('PUBLISH', 'news', 'hi');

    expect((await listener.takePushes()).map(({ type }) => type)).toEqual(['message', 'pmessage']);
  });
});
