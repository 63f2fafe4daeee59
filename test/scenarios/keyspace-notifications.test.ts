import { describe, expect, it } from 'vitest';
import { startGateway } from '../support/gateway.ts';

describe('the embedded engine', () => {
  it.each([
    ['SUBSCRIBE', 'news', '__keyspace@0__:k'],
    ['PSUBSCRIBE', '__keyevent@*__:expired'],
    ['CONFIG', 'SET', 'notify-keyspace-events', 'KEA'],
  ])('refuses keyspace notifications by name in %s', async (...command) => {
    const client = await (await startGateway()).connect();

    expect((await client.request(...command)).message).toContain('does not support keyspace notifications');
    expect(await client.send('PUBSUB', 'CHANNELS')).toEqual([]);
  });
});
