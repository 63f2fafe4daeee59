import { connect, KeywireError } from 'keywire/client';
import { describe, expect, it } from 'vitest';
import { clientOf, codeOf, reaches } from '../support/client.ts';
import { startGateway } from '../support/gateway.ts';

async function start(options) {
  const gateway = await startGateway();
  const kw = clientOf(gateway, options);
  await reaches(kw, 'online');
  kw.sent.length = 0;
  return { gateway, kw };
}

describe('commands', () => {
  it('gives natural results', async () => {
    const { kw } = await start();
    await kw.hset('user', 'name', 'Ada', 'age', 36);
    await kw.zadd('board', 1.5, 'ada', '+inf', 'bob', '-inf', 'eve');
    await kw.xadd('log', '1-1', 'level', 'info');

    expect(await kw.get('nothing')).toBeNull();
    expect(await kw.hgetall('user')).toEqual({ name: 'Ada', age: '36' });
    expect(await kw.hexists('user', 'name')).toBe(true);
    expect(await kw.incrbyfloat('price', 0.25)).toBe(0.25);
    expect(await kw.zmscore('board', 'ada', 'eve', 'nobody')).toEqual([1.5, -Infinity, null]);
    expect(await kw.zrange('board', 1, -1)).toEqual(['ada', 'bob']);
    expect(await kw.zrange('board', 1, -1, 'withscores')).toEqual([
      ['ada', 1.5],
      ['bob', Infinity],
    ]);
    expect(await kw.xread('STREAMS', 'log', 0)).toEqual({ log: [['1-1', { level: 'info' }]] });
  });

  it('keeps a field named __proto__, and every digit of a large integer', async () => {
    const { kw } = await start();
    await kw.hset('odd', '__proto__', 'kept');

    expect(Object.entries(await kw.hgetall('odd'))).toEqual([['__proto__', 'kept']]);
    expect(await kw.incrby('big', '9007199254740993')).toBe('9007199254740993');
  });

  it('gives bytes as text, unless they are asked for with send()', async () => {
    const { kw } = await start();
    const heard = [];
    kw.subscribe('raw', (data) => heard.push(data));
    await kw.set('raw', { base64: 'Yf8=' });
    await kw.publish('raw', { base64: 'Yf8=' });

    expect(await kw.get('raw')).toBe('a\ufffd');
    expect(await kw.send('get', 'raw')).toEqual({ base64: 'Yf8=' });
    await expect.poll(() => heard).toEqual(['a\ufffd']);
  });

  it('fails only the call that is wrong, with a typed error', async () => {
    const { kw } = await start();
    const calls = [kw.set('k', 'v'), kw.lpush('k', 'x'), kw.set('k', undefined), kw.set('k', '\ud800'), kw.get('k')];

    expect(await Promise.all(calls.map(codeOf))).toEqual(['no error', 'WRONGTYPE', 'PROTOCOL', 'PROTOCOL', 'no error']);
    await expect(calls[1]).rejects.toBeInstanceOf(KeywireError);
    await expect(kw.set('k', 1n)).rejects.toThrow(/BigInt/);
  });

  it('refuses to send the commands that it manages itself', async () => {
    const { kw } = await start();

    for (const words of [['multi'], ['SUBSCRIBE', 'news'], ['HELLO', 2]]) {
      expect(await codeOf(kw.send(...words))).toBe('PROTOCOL');
    }
    expect(kw.sent).toEqual([]);
  });

  it('says what to pass where there is no WebSocket', ({ onTestFinished }) => {
    const { WebSocket } = globalThis;
    globalThis.WebSocket = undefined;
    onTestFinished(() => void Object.assign(globalThis, { WebSocket }));

    expect(() => connect('ws://127.0.0.1:1/ws')).toThrow(/pass \{ WebSocket \}/);
  });
});

describe('frames', () => {
  it("carries one tick's calls in one frame, in order", async () => {
    const { kw } = await start();

    const counts = await Promise.all(Array.from({ length: 100 }, () => kw.incr('n')));

    expect(counts).toEqual(counts.map((_, index) => index + 1));
    expect(kw.sent.map((frame) => frame.length)).toEqual([100]);
  });

  it('splits a tick that holds too many calls or too many bytes', async () => {
    const { kw } = await start();

    await Promise.all(Array.from({ length: 20_001 }, () => kw.ping()));
    await Promise.all(['a', 'b', 'c'].map((key) => kw.set(key, '€'.repeat(150_000))));

    expect(kw.sent.map((frame) => frame.length)).toEqual([20_000, 1, 2, 1]);
  });

  it('refuses a call that fits no frame, and the whole of its transaction', async () => {
    const { kw } = await start();
    const tooLarge = '€'.repeat(350_000);

    expect(await codeOf(kw.set('k', tooLarge))).toBe('LIMIT');
    expect(await codeOf(kw.multi().incr('n').set('k', tooLarge).exec())).toBe('LIMIT');
    expect(await kw.get('n')).toBeNull();
    expect(kw.sockets).toHaveLength(1);
  });

  it('settles the calls of a frame that the gateway refuses whole', async () => {
    const kw = clientOf(await startGateway({ limits: { maxBatchRequests: 2 } }));

    const codes = await Promise.all([kw.ping(), kw.ping(), kw.ping()].map(codeOf));

    expect(codes).toEqual(['UNCERTAIN', 'UNCERTAIN', 'UNCERTAIN']);
    expect(kw.errors).toMatchObject([{ code: 'LIMIT' }]);
  });
});

describe('blocking pops', () => {
  it('wait on sockets of their own, while other calls go on', async () => {
    const { kw } = await start();

    const pops = [kw.blpop('jobs', 0), kw.blpop('mail', 0)];
    await kw.rpush('mail', 'letter');
    expect(await pops[1]).toEqual(['mail', 'letter']);
    await kw.rpush('jobs', 'first', 'second');

    expect(await pops[0]).toEqual(['jobs', 'first']);
    expect(await kw.blpop('jobs', 0)).toEqual(['jobs', 'second']);
    expect(kw.sockets).toHaveLength(3);
  });

  it('end with the client', async () => {
    const { kw } = await start();
    const pop = codeOf(kw.blpop('jobs', 0));
    await expect.poll(() => kw.sent.flat().map(({ cmd }) => cmd)).toContain('BLPOP');

    kw.close();

    expect(await pop).toBe('UNCERTAIN');
    expect(await codeOf(kw.blpop('jobs', 0))).toBe('NOT_SENT');
    await expect.poll(() => kw.sockets.map((socket) => socket.readyState)).toEqual([3, 3]);
  });
});
