import { describe, expect, it } from 'vitest';
import { engines } from '../support/engines.ts';
import { startGateway } from '../support/gateway.ts';

const aborted = { code: 'EXECABORT' };

describe.each(engines)('transactions on $name', (engine) => {
  async function twoSockets(options) {
    const gateway = await startGateway({ engine, ...options });
    return [await gateway.connect(), await gateway.connect(), gateway];
  }

  it('lets only the faster of two buyers take the seat', async () => {
    const [ada, bob] = await twoSockets();
    await ada.send('WATCH', 'seat:12');
    await bob.send('SET', 'seat:12', 'bob');

    expect(await ada.transact(['SET', 'seat:12', 'ada'])).toBeNull();
    expect(await ada.send('GET', 'seat:12')).toBe('bob');
  });

  it.each([
    ['a write of the same value', ['SET', 'k', 'old'], null],
    ['a delete', ['DEL', 'k'], null],
    ['a new expiry', ['EXPIRE', 'k', 100], null],
    ['FLUSHALL', ['FLUSHALL'], null],
    ['a refused SET NX', ['SET', 'k', 'new', 'NX'], ['PONG']],
    ['a failed INCR', ['INCR', 'k'], ['PONG']],
    ['a write to another key', ['SET', 'other', 'x'], ['PONG']],
  ])('judges %s as Redis does', async (_, change, result) => {
    const [ada, bob] = await twoSockets();
    await ada.batch([
      ['SET', 'k', 'old'],
      ['WATCH', 'k'],
    ]);
    await bob.request(...change);

    expect(await ada.transact(['PING'])).toEqual(result);
  });

  it('counts the expiry of a watched key as a change', async () => {
    const [ada, bob] = await twoSockets();
    await ada.batch([
      ['SET', 'lock', '1', 'PX', 1000],
      ['WATCH', 'lock'],
    ]);
    await expect.poll(() => bob.send('DBSIZE')).toBe(0);

    expect(await ada.transact(['SET', 'done', '1'])).toBeNull();
  });

  it('keeps WATCH-increment loops exact under contention', async () => {
    const gateway = await startGateway({ engine });
    const sockets = await Promise.all(Array.from({ length: 8 }, () => gateway.connect()));
    await Promise.all(
      sockets.map(async (socket) => {
        for (let done = 0; done < 20; ) {
          const [, { result }] = await socket.batch([
            ['WATCH', 'n'],
            ['GET', 'n'],
          ]);
          if (await socket.transact(['SET', 'n', Number(result) + 1])) done++;
        }
      }),
    );
    expect(await sockets[0].send('GET', 'n')).toBe('160');
  });

  it.each([
    ['an unknown command', '["NOPE"]', 'ERR'],
    ['a wrong number of arguments', '["GET"]', 'ERR'],
    ['SUBSCRIBE', '["SUBSCRIBE","room"]', 'ERR'],
    ['broken JSON', '["SET","b"', 'PROTOCOL'],
    ['a bad argument', '["SET","b",true]', 'PROTOCOL'],
    ['a name over the limit', JSON.stringify(['GET', 'k'.repeat(5000)]), 'LIMIT'],
  ])('runs nothing after %s', async (_, frame, code) => {
    const [ada] = await twoSockets();
    await ada.batch([['MULTI'], ['SET', 'a', '1']]);
    expect(await ada.sendRaw(frame)).toMatchObject({ code });

    await expect(ada.send('EXEC')).rejects.toMatchObject(aborted);
    expect(await ada.transact(['EXISTS', 'a'])).toEqual([0]);
  });

  it.each([
    [{ maxQueuedCommands: 2 }, 'a transaction may hold at most 2 commands'],
    [{ maxTransactionBytes: 300 }, 'a transaction may hold at most 300 bytes'],
  ])('runs nothing past the limit %o', async (limits, message) => {
    const [ada] = await twoSockets({ limits });
    const write = ['APPEND', 'k', 'x'.repeat(100)];
    const replies = await ada.batch([['MULTI'], write, write, write, ['EXEC'], ['EXISTS', 'k']]);

    expect(replies.slice(2)).toMatchObject([{ result: 'QUEUED' }, { code: 'LIMIT', message }, aborted, { result: 0 }]);
  });

  it.each([
    ['is past the limit', ['WATCH', 'a', 'b', 'c']],
    ['is malformed', ['WATCH', null]],
  ])('does not commit unprotected when its WATCH %s', async (_, watch) => {
    const [ada] = await twoSockets({ limits: { maxWatchedKeys: 2 } });
    const replies = await ada.batch([watch, ['MULTI'], ['SET', 'a', '1'], ['EXEC'], ['EXISTS', 'a']]);

    expect(replies).toMatchObject([{ type: 'error' }, { result: 'OK' }, { result: 'QUEUED' }, aborted, { result: 0 }]);
  });

  it('stays intact after a nested MULTI or WATCH, and fails bad syntax only at run time', async () => {
    const [ada] = await twoSockets();
    const replies = await ada.batch([
      ['MULTI'],
      ['MULTI'],
      ['WATCH', 'k'],
      ['SET', 'k', '1', 'BAD'],
      ['INCR', 'k'],
      ['EXEC'],
    ]);

    expect(replies.map((reply) => reply.message ?? reply.result)).toEqual([
      'OK',
      'MULTI calls can not be nested',
      'WATCH inside MULTI is not allowed',
      'QUEUED',
      'QUEUED',
      [{ type: 'error', code: 'ERR', message: 'syntax error' }, 1],
    ]);
  });

  it("keeps the gateway's own answers in place among the engine's", async () => {
    const [ada] = await twoSockets();
    expect(
      await ada.transact(['PING'], ['INCR', 'n'], ['UNWATCH'], ['ECHO', 'hi'], ['BLPOP', 'empty', 0], ['INCR', 'n']),
    ).toEqual(['PONG', 1, 'OK', 'hi', null, 2]);
  });

  it.each([['DISCARD'], ['RESET']])('forgets the queue and the watch on %s', async (command) => {
    const [ada, bob] = await twoSockets();
    await ada.batch([['WATCH', 'k'], ['MULTI'], ['SET', 'queued', '1'], [command]]);
    await bob.send('SET', 'k', 'changed');

    expect(await ada.transact(['EXISTS', 'queued'])).toEqual([0]);
  });

  it('drops the transaction of a socket that disconnects', async () => {
    const [ada, bob] = await twoSockets();
    await ada.batch([['WATCH', 'k'], ['MULTI'], ['SET', 'k', '1']]);
    await ada.close();

    await expect.poll(() => bob.send('INFO', 'clients')).toContain('connected_clients:1\r\n');
    expect(await bob.send('GET', 'k')).toBeNull();
  });
});
