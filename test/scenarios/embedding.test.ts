import fastifyStatic from '@fastify/static';
import fastifyWebsocket from '@fastify/websocket';
import Fastify from 'fastify';
import { describe, expect, it, onTestFinished } from 'vitest';
import { keywire } from '../../server/index.ts';
import { apiKey, clientsOf, secret, startGateway, tokenFor } from '../support/gateway.ts';
import { http } from '../support/http.ts';
import { scratchDirectory } from '../support/scratch.ts';
import { TestSocket } from '../support/socket.ts';

const rules = [{ channels: 'news', allow: ['subscribe'] }];

async function startHost(prepare = () => {}) {
  const app = Fastify();
  onTestFinished(() => app.close());
  await prepare(app);
  await app.register(keywire, { prefix: '/live', memory: true, secret, apiKey, rules });
  app.post('/announce', async (request) => ({ receivers: await app.keywire.publish('news', request.body.text) }));
  const url = await app.listen({ host: '127.0.0.1', port: 0 });
  return { app, url, gateway: clientsOf(`${url}/live`, true) };
}

describe('the plugin', () => {
  it("serves under its prefix, and leaves the host's routes as they were", async () => {
    const { app, url, gateway } = await startHost();
    const ann = await gateway.user('ann');
    await ann.send('SUBSCRIBE', 'news');

    const announced = await http(`${url}/announce`, {
      body: { text: 'hi' },
      headers: { 'content-type': 'application/json' },
    });
    expect(announced.body).toEqual({ receivers: 1 });
    expect(announced.headers).not.toHaveProperty('content-security-policy');
    expect((await ann.nextPushes(2))[1].data).toBe('hi');
    expect((await http(`${url}/live`)).headers.location).toBe('/live/');
    expect((await http(`${url}/live/`)).body).toContain('<title>');

    await app.close();
    expect(await ann.closed).toBe(1012);
  });

  it("keeps its own limits beside the host's WebSockets and files", async () => {
    const { url, gateway } = await startHost(async (app) => {
      await app.register(fastifyWebsocket, { options: { perMessageDeflate: true, maxPayload: 10 } });
      await app.register(fastifyStatic, { root: scratchDirectory() });
      app.get('/theirs', { websocket: true }, (socket) => socket.on('message', () => socket.send('{"type":"theirs"}')));
    });
    const [ours, theirs] = [await gateway.operator(), await TestSocket.open(`${url.replace('http', 'ws')}/theirs`)];
    theirs.ws.send('hi');

    expect(await theirs.nextPush()).toEqual({ type: 'theirs' });
    expect(await ours.send('ECHO', 'x'.repeat(5000))).toHaveLength(5000);
    expect((await http(`${url}/live/`)).status).toBe(200);
    ours.ws.send('x'.repeat(2 * 1024 * 1024));
    expect(await ours.closed).toBe(1009);
  });
});

describe('in-process commands', () => {
  it('give the results that a socket would, and reject with a code', async () => {
    const gateway = await startGateway({ rules });
    await gateway.command('MSET', 'text', 'é', 'bytes', Uint8Array.of(255), 'n', 2n ** 60n);

    expect(await gateway.command('MGET', 'text', 'bytes', 'none')).toEqual(['é', { base64: '/w==' }, null]);
    expect(await gateway.transact(['INCR', 'n'], ['INCR', 'text'])).toMatchObject([
      '1152921504606846977',
      { code: 'ERR' },
    ]);
    await expect(gateway.command('LPOP', 'text')).rejects.toMatchObject({ code: 'WRONGTYPE' });
    await expect(gateway.command('SET', 'k', undefined)).rejects.toMatchObject({ code: 'PROTOCOL' });
    await expect(gateway.command('SUBSCRIBE', 'news')).rejects.toThrow('needs a WebSocket');
    await expect(gateway.transact(['SET', 'k', '1'], ['EXEC'], ['SET', 'j', '1'])).rejects.toThrow('EXEC has no place');
    expect(await gateway.command('EXISTS', 'k', 'j')).toBe(0);

    await gateway.close();
    await expect(gateway.command('PING')).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  });
});

describe('operations', () => {
  it('reports health to anyone, and metrics to operators alone', async () => {
    const gateway = await startGateway({ rules });
    const ann = await gateway.user('ann');
    await ann.batch([
      ['SUBSCRIBE', 'news'],
      ['GET', 'k'],
    ]);
    await gateway.publish('news', 'hi');
    const status = async (path, token) => (await http(gateway.url + path, { token })).status;

    expect([await status('/healthz'), await status('/readyz')]).toEqual([200, 200]);
    expect([
      await status('/metrics'),
      await status('/metrics', 'wrong'),
      await status('/metrics', await tokenFor('ann')),
    ]).toEqual([401, 401, 403]);
    expect((await http(`${gateway.url}/metrics`, { token: apiKey })).body.split('\n')).toEqual(
      expect.arrayContaining([
        'keywire_connections 1',
        'keywire_messages_delivered_total 1',
        'keywire_errors_total{code="NOPERM"} 1',
      ]),
    );
  });

  it('sends security headers, serves nothing outside its pages, and can leave those out', async () => {
    const gateway = await startGateway();
    expect((await http(gateway.url)).headers).toMatchObject({
      'content-security-policy': expect.stringContaining("default-src 'self'"),
      'x-content-type-options': 'nosniff',
    });
    expect((await http(`${gateway.url}/assets/..%2F..%2F..%2Fpackage.json`)).status).toBeGreaterThanOrEqual(400);
    expect((await http((await startGateway({ playground: false })).url)).status).toBe(404);
  });
});
