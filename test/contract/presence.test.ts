import { describe, expect, it } from 'vitest';
import { engines } from '../support/engines.ts';
import { enter, fieldsOf, numbered, startChat, startRoom } from '../support/feeds.ts';
import { startGateway } from '../support/gateway.ts';

describe.each(engines)('presence on $name', (engine) => {
  it('makes one join and one leave of three tabs', async () => {
    const { gateway, bob, watcher } = await startRoom({ engine, limits: { presenceGraceMs: 50 } });
    await bob.send('FEED.FOLLOW', 'room:1');
    const tabs = [await enter(gateway), await enter(gateway), await enter(gateway)];

    await tabs[0].close();
    await tabs[1].send('PRESENCE.LEAVE', 'room:1');
    expect(await watcher.list()).toEqual({ ada: null, bob: null });
    await tabs[2].close();

    expect(await watcher.nextPushes(2)).toEqual([
      { type: 'presence', feed: 'room:1', event: 'join', user: 'bob', state: null },
      { type: 'presence', feed: 'room:1', event: 'leave', user: 'bob', state: null },
    ]);
    expect(await watcher.list()).toEqual({ ada: null });
    expect([await watcher.events(), await bob.takePushes()]).toEqual([[], []]);
  });

  it('takes a reload for neither a leave nor a join, and keeps the state', async () => {
    const { gateway, watcher } = await startRoom({ engine, limits: { presenceGraceMs: 600_000 } });
    await (await enter(gateway, 'busy')).close();

    const reloaded = await enter(gateway);

    expect(await watcher.list()).toEqual({ ada: null, bob: 'busy' });
    expect(await watcher.events()).toEqual(['join bob busy']);
    await reloaded.send('PRESENCE.LEAVE', 'room:1');
    expect(await watcher.events()).toEqual(['leave bob null']);
  });

  it('keeps a user whose stalled old socket is given up after they have reconnected', async () => {
    const { gateway, watcher } = await startRoom({ engine, limits: { presenceGraceMs: 1 } });
    const old = await enter(gateway);
    const witness = await gateway.user('eve');
    await witness.send('PRESENCE.JOIN', 'room:1');
    await enter(gateway);

    old.ws.terminate();
    await old.closed;
    await witness.close();

    await expect.poll(watcher.list).toEqual({ ada: null, bob: null });
    expect(await watcher.events()).toEqual(['join bob null', 'join eve null', 'leave eve null']);
  });

  it('clears a state after PX, unless it was replaced', async () => {
    const { gateway, watcher } = await startRoom({ engine });
    const bob = await enter(gateway, 'typing', 'PX', 600_000);
    await bob.send('PRESENCE.JOIN', 'room:1', 'typing', 'PX', 20);
    expect((await watcher.nextPushes(2)).map(({ event, state }) => [event, state])).toEqual([
      ['join', 'typing'],
      ['update', null],
    ]);

    await bob.batch([
      ['PRESENCE.JOIN', 'room:1', 'typing', 'PX', 200],
      ['PRESENCE.JOIN', 'room:1', ''],
    ]);
    await watcher.send('PRESENCE.JOIN', 'room:1', 'waiting', 'PX', 250);

    await expect.poll(() => watcher.pushes.at(-1)).toMatchObject({ user: 'ada', state: null });
    expect(await watcher.list()).toEqual({ ada: null, bob: '' });
  });

  it('is right again after a wipe, and tells members to reload', async () => {
    const { gateway, operator, watcher } = await startRoom({ engine });
    await enter(gateway, 'busy');
    await watcher.takePushes();

    await operator.send('FLUSHALL');

    await expect.poll(() => watcher.pushes).toContainEqual({ type: 'gap' });
    expect(await watcher.list()).toEqual({ ada: null, bob: 'busy' });
  });

  it('takes in a crowd that joins at once, and shows each the joins from its own on', async () => {
    const { gateway, watcher } = await startRoom({ engine });
    const crowd = await Promise.all(numbered(300).map((name) => gateway.user(name)));

    await Promise.all(crowd.map((socket) => socket.send('PRESENCE.JOIN', 'room:1')));

    const order = (await watcher.takePushes()).map(({ user }) => user);
    expect(order.toSorted()).toEqual(numbered(300).sort());
    const seen = (await crowd[order[100]].takePushes()).map(({ user }) => user);
    expect(seen.slice(-200)).toEqual(order.slice(100));
  });

  it('leaves nothing behind', async () => {
    const { operator, watcher } = await startRoom({ engine });
    await watcher.send('PRESENCE.LEAVE', 'room:1');
    await expect.poll(() => operator.send('DBSIZE')).toBe(0);
  });

  it('refuses a long state, a bad time and a caller with no name', async () => {
    const { ada, operator } = await startChat({ engine });

    expect(await ada.request('PRESENCE.JOIN', 'room:1', '.'.repeat(4097))).toMatchObject({ code: 'LIMIT' });
    await expect(ada.send('PRESENCE.JOIN', 'room:1', 'typing', 'PX', 0)).rejects.toThrow('whole number');
    await expect(ada.send('PRESENCE.JOIN', 'room:1', 'typing', 'EX', 1)).rejects.toThrow('syntax error');
    await expect(operator.send('PRESENCE.JOIN', 'room:1')).rejects.toThrow('sign in');
    expect(await operator.send('PRESENCE.LIST', 'room:1')).toEqual([]);
  });

  it('follows a change of name in local mode', async () => {
    const socket = await (await startGateway({ engine })).user('ada');
    await socket.send('PRESENCE.JOIN', 'room:1');

    await socket.send('AUTH', 'zoë "z"');
    await socket.send('PRESENCE.JOIN', 'room:1', 'línea\nuno');

    expect(fieldsOf(await socket.send('PRESENCE.LIST', 'room:1'))).toEqual({ 'zoë "z"': 'línea\nuno' });
    expect((await socket.takePushes()).at(-1)).toMatchObject({ event: 'join', user: 'zoë "z"', state: 'línea\nuno' });
  });
});
