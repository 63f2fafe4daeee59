import Fastify from 'fastify';
import { describe, expect, it } from 'vitest';
import { createGateway, keywire } from '../../server/index.ts';
import { startGateway } from '../support/gateway.ts';
import { http } from '../support/http.ts';

describe('local mode', () => {
  it.each([
    [{ origin: 'https://elsewhere.example' }, 'Origin'],
    [{ origin: 'http://localhost.elsewhere.example' }, 'Origin'],
    [{ origin: 'http://127.0.0.1.elsewhere.example' }, 'Origin'],
    [{ origin: 'null' }, 'Origin'],
    [{ host: 'rebound.example' }, 'Host'],
    [{ 'x-forwarded-for': '127.0.0.1' }, 'proxy'],
    [{ 'x-forwarded-proto': 'https' }, 'proxy'],
    [{ forwarded: 'for=127.0.0.1' }, 'proxy'],
    [{ 'x-real-ip': '127.0.0.1' }, 'proxy'],
    [{ 'cf-connecting-ip': '127.0.0.1' }, 'proxy'],
  ])('refuses %o on every route', async (headers, cause) => {
    const gateway = await startGateway();
    await expect(gateway.connect({ headers })).rejects.toThrow('403');
    for (const [path, body] of [['/'], ['/metrics'], ['/api', ['PING']]]) {
      expect(await http(gateway.url + path, { headers, body })).toMatchObject({
        status: 403,
        body: { error: expect.stringContaining(cause) },
      });
    }
  });

  it('refuses a peer that is not on this machine', async () => {
    const { app } = await startGateway();
    const response = await app.inject({ url: '/healthz', remoteAddress: '203.0.113.7' });
    expect([response.statusCode, response.json().error]).toEqual([403, expect.stringContaining('another machine')]);
  });

  it.each(['http://localhost:5173', 'http://127.0.0.1:3000', 'http://[::1]:8080'])(
    'serves a page at %s',
    async (origin) => {
      const socket = await (await startGateway()).connect({ origin });
      expect(await socket.send('FLUSHALL')).toBe('OK');
    },
  );

  it.each([
    [{ host: '0.0.0.0' }, 'refusing to listen on 0.0.0.0'],
    [{ host: '::', local: true }, 'refusing to listen on ::'],
    [{ redis: 'redis://127.0.0.1:1' }, '--redis needs a secret'],
    [{ rules: [] }, 'a config with rules needs a secret'],
  ])('does not start by accident with %o', (options, message) => {
    expect(() => createGateway(options)).toThrow(message);
  });

  it('is entered by the plugin only on request', async () => {
    await expect(Fastify().register(keywire, { memory: true })).rejects.toThrow('the plugin needs a secret');
  });
});
