import { describe, expect, it } from 'vitest';
import { engines } from '../support/engines.ts';
import { startGateway } from '../support/gateway.ts';

const range = (length) => Array.from({ length }, (_, index) => index);

describe.each(engines)('pub/sub on $name', (engine) => {
  it('answers 100 SUBSCRIBEs mixed with GETs, sent in one tick, in order', async () => {
    const socket = await (await startGateway({ engine })).connect();
    await Promise.all(range(100).flatMap((n) => [socket.send('SUBSCRIBE', `c${n}`), socket.send('GET', 'k')]));

    expect(socket.frames).toEqual(
      range(100).flatMap((n) => [
        { type: 'subscribe', channel: `c${n}`, count: n + 1 },
        { type: 'reply', id: 2 * n + 1, result: n + 1 },
        { type: 'reply', id: 2 * n + 2, result: null },
      ]),
    );
  });

  it("sends a publisher's own copy after its reply, and before it unsubscribes", async () => {
    const socket = await (await startGateway({ engine })).connect();
    await socket.batch([
      ['SUBSCRIBE', 'c'],
      ['PUBLISH', 'c', 'hi'],
      ['UNSUBSCRIBE', 'c'],
      ['PUBLISH', 'c', 'late'],
    ]);

    expect(socket.frames.map((frame) => frame.result ?? frame.type)).toEqual([
      'subscribe',
      1,
      1,
      'message',
      'unsubscribe',
      0,
      0,
    ]);
  });

  it.each(['', '?batch=1'])(
    'keeps order across channels for sockets with different interests, at /ws%s',
    async (query) => {
      const gateway = await startGateway({ engine });
      const interests = [['a'], ['a', 'b'], ['b', 'c'], ['a', 'b', 'c'], ['a', 'b']];
      const sockets = await Promise.all(interests.map(() => gateway.connect({ query })));
      await Promise.all(sockets.map((socket, index) => socket.send('SUBSCRIBE', ...interests[index])));
      const messages = range(600).map((n) => ({
        type: 'message',
        channel: 'abc'[(n * n + (n >> 2)) % 3],
        data: `${n}`,
      }));
      await sockets[3].batch(messages.map(({ channel, data }) => ['PUBLISH', channel, data]));

      for (const [index, socket] of sockets.entries()) {
        const received = (await socket.takePushes()).filter(({ type }) => type === 'message');
        expect(received).toEqual(messages.filter(({ channel }) => interests[index].includes(channel)));
      }
    },
  );

  it('delivers nothing from before a subscribe frame or after an unsubscribe frame', async () => {
    const gateway = await startGateway({ engine });
    const [steady, fickle, publisher] = [await gateway.connect(), await gateway.connect(), await gateway.connect()];
    await steady.send('SUBSCRIBE', 'c');
    for (const round of range(30)) {
      await publisher.send('PUBLISH', 'c', 'before');
      await fickle.send('SUBSCRIBE', 'c');
      await publisher.send('PUBLISH', 'c', `${round}`);
      await fickle.send('UNSUBSCRIBE');
    }
    expect(fickle.pushes.map((push) => push.data ?? push.type)).toEqual(
      range(30).flatMap((n) => ['subscribe', `${n}`, 'unsubscribe']),
    );
  });

  it('counts receivers, channels and patterns, and forgets a socket that left', async () => {
    const gateway = await startGateway({ engine });
    const [ada, bob, eve] = [await gateway.connect(), await gateway.connect(), await gateway.connect()];
    await ada.batch([
      ['SUBSCRIBE', 'news.a', 'news.a', 'other'],
      ['PSUBSCRIBE', 'news.*', '*.a'],
    ]);
    await bob.batch([
      ['SUBSCRIBE', 'news.a'],
      ['PSUBSCRIBE', 'news.*'],
    ]);

    expect(await eve.send('PUBLISH', 'news.a', 'x')).toBe(5);
    expect(await eve.send('PUBSUB', 'NUMSUB', 'news.a', 'none')).toEqual(['news.a', 2, 'none', 0]);
    expect(await eve.send('PUBSUB', 'CHANNELS', 'news.?')).toEqual(['news.a']);
    expect(await eve.send('PUBSUB', 'NUMPAT')).toBe(2);

    ada.ws.terminate();
    await expect.poll(() => eve.send('PUBSUB', 'CHANNELS')).toEqual(['news.a']);
    await expect.poll(() => eve.send('PUBLISH', 'news.a', 'x')).toBe(2);
  });

  it.each([
    ['text outside ASCII', 'héllo 🌍 \u2028 "quoted" \\ \n\u0000'],
    ['bytes that are not UTF-8', { base64: '/wD+' }],
    ['a frame with a 16-bit length', 'x'.repeat(300)],
    ['a frame with a 64-bit length', 'é'.repeat(40_000)],
  ])('carries %s unchanged', async (_, data) => {
    const socket = await (await startGateway({ engine })).connect();
    const channel = typeof data === 'string' ? data.slice(0, 20) : data;
    await socket.send('SUBSCRIBE', channel);
    await socket.send('PUBLISH', channel, data);

    expect((await socket.nextPushes(2))[1]).toEqual({ type: 'message', channel, data });
  });

  it('takes all of a SUBSCRIBE or, past a limit, none', async () => {
    const socket = await (await startGateway({ engine, limits: { maxSubscriptions: 3 } })).connect();
    await socket.send('SUBSCRIBE', 'a', 'b');

    await expect(socket.send('PSUBSCRIBE', 'c*', 'd*')).rejects.toMatchObject({ code: 'LIMIT' });
    await expect(socket.send('PSUBSCRIBE', '?'.repeat(1025))).rejects.toThrow('at most 1024 bytes');
    await expect(socket.send('UNSUBSCRIBE', 'a', 'a', 'a', 'a')).rejects.toThrow('at most 3 names');
    expect(await socket.send('SUBSCRIBE', 'a', 'b', 'c')).toBe(3);
  });

  it('answers PING in the classic way in subscribed mode, which RESET ends', async () => {
    const socket = await (await startGateway({ engine })).connect();
    await socket.batch([
      ['HELLO', 2],
      ['SUBSCRIBE', 'c'],
    ]);
    expect(await socket.send('PING')).toEqual(['pong', '']);
    await expect(socket.send('GET', 'k')).rejects.toThrow("Can't execute 'get'");

    expect(await socket.send('RESET')).toBe('RESET');
    expect(await socket.send('PUBLISH', 'c', 'x')).toBe(0);
  });
});
