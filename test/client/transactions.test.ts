import { describe, expect, it } from 'vitest';
import { clientOf, codeOf, flakyClientOf, reaches } from '../support/client.ts';
import { engines } from '../support/engines.ts';
import { startGateway } from '../support/gateway.ts';

describe.each(engines)('SDK transactions on $name', (engine) => {
  it('keeps its place among the calls of a tick, and takes none of them in', async () => {
    const kw = clientOf(await startGateway({ engine }));
    const transaction = kw.multi().hset('h', 'a', 1).hgetall('h').incr('n');

    const results = await Promise.all([kw.incr('n'), transaction.exec(), kw.incr('n')]);

    expect(results).toEqual([1, [1, { a: '1' }, 2], 3]);
  });

  it('names the command that spoiled it, or gives every result if the rest ran', async () => {
    const kw = clientOf(await startGateway({ engine }));

    await expect(kw.multi().incr('n').hset('h', 'field').exec()).rejects.toMatchObject({
      code: 'EXECABORT',
      message: expect.stringContaining("'hset'"),
    });
    await expect(kw.multi().incr('n').lpush('n', 'x').incr('n').exec()).rejects.toMatchObject({
      code: 'WRONGTYPE',
      results: [1, { code: 'WRONGTYPE' }, 2],
    });
  });

  it('sells exactly the stock, to buyers who share sockets', async () => {
    const gateway = await startGateway({ engine });
    const shops = [clientOf(gateway), clientOf(gateway), clientOf(gateway)];
    await shops[0].set('stock', 20);
    const buy = (kw, order) =>
      kw.watch(['stock'], async (tx) => {
        if (Number(await kw.get('stock')) > 0) tx.decr('stock').rpush('orders', order);
      });

    const sales = await Promise.all(Array.from({ length: 30 }, (_, order) => buy(shops[order % 3], order)));

    expect(sales.filter((results) => results.length > 0)).toHaveLength(20);
    expect([await shops[0].get('stock'), await shops[0].llen('orders')]).toEqual(['0', 20]);
  });

  it("does not let unrelated code's EXEC end a watch", async () => {
    const gateway = await startGateway({ engine });
    const [kw, rival] = [clientOf(gateway), await gateway.connect()];
    const seen = [];
    let unrelated = null;

    await kw.watch(['seat'], async (tx) => {
      seen.push(await kw.get('seat'));
      unrelated ??= kw.multi().incr('visits').exec();
      if (seen.length === 1) await rival.send('SET', 'seat', 'rival');
      tx.incr('commits');
    });

    expect(seen).toEqual([null, 'rival']);
    expect([await unrelated, await kw.get('commits')]).toEqual([[1], '1']);
  });

  it('starts over when the link breaks between WATCH and EXEC', async () => {
    const gateway = await startGateway({ engine });
    const [kw, rival] = [await flakyClientOf(gateway), await gateway.connect()];
    let runs = 0;

    await kw.watch(['n'], async (tx) => {
      const n = Number(await kw.get('n'));
      if (++runs === 1) {
        await kw.goOffline();
        await rival.send('SET', 'n', 10);
        await kw.goOnline();
      }
      tx.set('n', n + 1);
    });

    expect(await kw.get('n')).toBe('11');
  });

  it('gives up after its attempts, and leaves nothing watched when it fails', async () => {
    const kw = clientOf(await startGateway({ engine }));
    const failures = [
      ['CONFLICT', () => kw.incr('n')],
      ['WRONGTYPE', () => kw.lpush('n', 'x')],
      ['LIMIT', (tx) => tx.set('k', 'x'.repeat(2 ** 20))],
    ];

    for (const [code, prepare] of failures) {
      expect(await codeOf(kw.watch(['n'], prepare, { attempts: 3 }))).toBe(code);
      await kw.incr('n');
      expect(await kw.multi().echo('free').exec()).toEqual(['free']);
    }
  });
});

it('fails a watch() that waits for its own turn, instead of hanging', async () => {
  const kw = clientOf(await startGateway(), { timeoutMs: 1000 });
  await reaches(kw, 'online');

  await expect(kw.watch(['k'], () => kw.multi().ping().exec())).rejects.toThrow(/another transaction/);
});
