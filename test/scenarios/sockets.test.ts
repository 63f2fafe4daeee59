import { once } from 'node:events';
import { describe, expect, it } from 'vitest';
import { clientsOf, startGateway } from '../support/gateway.ts';
import { startProxy } from '../support/proxy.ts';
import { converse } from '../support/resp.ts';
import { TestSocket } from '../support/socket.ts';

const stat = async (gateway, name) => Number(new RegExp(`${name}:(\\d+)`).exec(await gateway.command('INFO'))[1]);

describe('slow and dead peers', () => {
  it('closes a reader that stops with 4008, while the others lose nothing', async () => {
    const gateway = await startGateway({ limits: { maxQueuedBytes: 1024 * 1024 } });
    const [stalled, healthy] = [await gateway.connect(), await gateway.connect()];
    for (const socket of [stalled, healthy]) await socket.send('SUBSCRIBE', 'room');
    await healthy.nextPush();
    stalled.ws.pause();

    let sent = 0;
    for (let receivers = 2; receivers === 2; sent++) {
      // What the system's socket buffers can hold, and the limit, with room to spare.
      expect(sent).toBeLessThan(1000);
      const data = `${sent}`.padEnd(64 * 1024);
      receivers = await gateway.publish('room', data);
      expect((await healthy.nextPush()).data).toBe(data);
    }
    stalled.ws.resume();

    expect(await stalled.closed).toBe(4008);
    const received = stalled.pushes.slice(1).map(({ data }) => Number(data));
    expect(received).toEqual(received.map((_, index) => index));
  });

  it('stops running the requests of a socket that does not read, then answers them all', async () => {
    const gateway = await startGateway({ limits: { maxQueuedBytes: 1024 * 1024 } });
    const socket = await gateway.connect();
    await socket.batch([
      ['SUBSCRIBE', 'room'],
      ['SET', 'big', 'x'.repeat(500_000)],
    ]);
    socket.ws.pause();
    const replies = socket.batch(
      Array(200)
        .fill([
          ['INCR', 'n'],
          ['GET', 'big'],
        ])
        .flat(),
    );

    let last = null;
    const hasStopped = async () => {
      const previous = last;
      last = await gateway.command('GET', 'n');
      return last !== null && last === previous;
    };
    await expect.poll(hasStopped, { interval: 200 }).toBe(true);
    expect(Number(last)).toBeLessThan(100);

    expect(await gateway.publish('room', 'large replies do not make it a slow reader')).toBe(1);
    socket.ws.resume();
    expect((await replies).at(-2).result).toBe(200);
    expect(await socket.takePushes()).toHaveLength(2);
  });

  it('refuses a reply that a small request has multiplied past the limit', async () => {
    const socket = await (await startGateway()).connect();
    await socket.send('SET', 'big', 'x'.repeat(1_000_000));
    await expect(socket.send('MGET', ...Array(5000).fill('big'))).rejects.toMatchObject({ code: 'LIMIT' });
  });

  it('sends heartbeats to a quiet socket and keeps it', async () => {
    const gateway = await startGateway({ limits: { heartbeatMs: 300 } });
    const socket = await gateway.connect();

    expect(await socket.nextPushes(4)).toEqual(Array(4).fill({ type: 'heartbeat' }));
    expect(await socket.send('PING')).toBe('PONG');
    socket.ws.ping('hello');
    expect(String(await once(socket.ws, 'pong'))).toBe('hello');
  });

  it('drops a dead peer, with its subscriptions and its blocked pop', async () => {
    const gateway = await startGateway({ limits: { heartbeatMs: 300 } });
    const proxy = await startProxy(gateway.port);
    const socket = await clientsOf(`http://127.0.0.1:${proxy.port}`).connect();
    await socket.send('SUBSCRIBE', 'room');
    socket.ws.send('["BLPOP","jobs",0]');
    await expect.poll(() => stat(gateway, 'blocked_clients')).toBe(1);
    proxy.stall();

    await expect.poll(() => gateway.command('PUBSUB', 'CHANNELS')).toEqual([]);
    await gateway.command('RPUSH', 'jobs', 'kept');
    expect(await gateway.command('LLEN', 'jobs')).toBe(1);
  });

  it('accepts a WebSocket at /ws alone, and hangs up on an upgrade that reaches no route', async () => {
    const gateway = await startGateway({ limits: { authTimeoutMs: 300 } });
    const kept = await gateway.connect();
    for (const path of ['/', '/healthz', '/nowhere']) {
      await expect(TestSocket.open(gateway.wsUrl.replace(/\/ws$/, path))).rejects.toThrow('404');
    }
    const upgrade = 'GET /%zz HTTP/1.1\r\nHost: localhost\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n';

    expect(await converse(gateway.port, upgrade, { halfClose: false })).toContain('400');
    expect(await kept.send('PING')).toBe('PONG');
  });

  it('answers only the latest of a flood of pings', async () => {
    const socket = await (await startGateway()).connect();
    const pongs = [];
    socket.ws.on('pong', (data) => pongs.push(String(data)));
    for (let count = 1; count <= 1000; count++) socket.ws.ping(`${count}`);

    await expect.poll(() => pongs.at(-1)).toBe('1000');
    expect(pongs.length).toBeLessThan(100);
  });

  it('turns away a connection past the limit with 1013, until one leaves', async () => {
    const gateway = await startGateway({ limits: { maxConnections: 2 } });
    const [first, second, third] = [await gateway.connect(), await gateway.connect(), await gateway.connect()];

    expect(await third.closed).toBe(1013);
    await first.close();
    await expect.poll(() => second.send('INFO')).toContain('connected_clients:1');
    expect(await (await gateway.connect()).send('PING')).toBe('PONG');
  });
});
