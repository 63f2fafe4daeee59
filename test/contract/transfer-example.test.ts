import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';
import config from '../../docs/examples/transfer.config.json' with { type: 'json' };
import { engines } from '../support/engines.ts';
import { startGateway } from '../support/gateway.ts';

const transfer = fileURLToPath(new URL(`../../docs/examples/${config.scripts.transfer}`, import.meta.url));

describe.each(engines)('the transfer example on $name', (engine) => {
  async function openBank() {
    const gateway = await startGateway({ engine, rules: config.rules, scripts: { transfer } });
    const bank = await gateway.operator();
    await bank.send('MSET', 'credits:ada', 100, 'credits:bob', 5, 'credits:rich', 1e15, 'stock', 1);
    const balances = () => bank.send('MGET', 'credits:ada', 'credits:bob', 'credits:rich', 'stock');
    return { gateway, ada: await gateway.user('ada'), balances };
  }

  it('lets a user move credits that they may not write', async () => {
    const { ada, balances } = await openBank();

    expect(await ada.send('FCALL', 'transfer', 2, 'credits:ada', 'credits:bob', 30)).toBe(70);

    expect((await balances()).slice(0, 2)).toEqual(['70', '35']);
    expect(await ada.send('GET', 'credits:ada')).toBe('70');
    expect(await ada.request('INCRBY', 'credits:ada', 1000)).toMatchObject({ code: 'NOPERM' });
    expect(await ada.request('EVAL', 'return 1', 0)).toMatchObject({ code: 'NOPERM' });
  });

  it('never overdraws an account that several tabs spend from at once', async () => {
    const { gateway, balances } = await openBank();
    const tabs = await Promise.all([1, 2, 3, 4, 5].map(() => gateway.user('ada')));

    const frames = await Promise.all(
      tabs.map((tab) => tab.request('FCALL', 'transfer', 2, 'credits:ada', 'credits:bob', 30)),
    );

    expect(frames.map(({ code }) => code ?? 'paid').sort()).toEqual(['NOFUNDS', 'NOFUNDS', 'paid', 'paid', 'paid']);
    expect((await balances()).slice(0, 2)).toEqual(['10', '95']);
  });

  it("changes nothing for a bad amount or a key that is not the caller's", async () => {
    const { ada, balances } = await openBank();
    const before = await balances();
    const badAmounts = [-5, 0, 1.5, '1e1', '0x10', ' 5', '05', '5\0', '', 'nan', 'inf', '9223372036854775808'];
    const attempts = [
      ...badAmounts.map((amount) => ['ERR', 2, 'credits:ada', 'credits:bob', amount]),
      ['NOFUNDS', 2, 'credits:ada', 'credits:bob', 101],
      ['NOFUNDS', 2, 'credits:ada', 'credits:bob', '9999999999999999'],
      ['ERR', 2, 'credits:ada', 'credits:rich', 1],
      ['NOACCOUNT', 2, 'credits:ada', 'credits:nobody', 1],
      ['NOPERM', 2, 'credits:bob', 'credits:ada', 1],
      ['ERR', 2, 'credits:bob', 'credits:ada', 'bob', 1],
      ['ERR', 2, 'credits:ada', 'credits:ada', 1],
      ['ERR', 2, 'credits:ada', 'stock', 1],
      ['ERR', 1, 'credits:ada', 1],
    ];

    const frames = await ada.batch(attempts.map(([, ...args]) => ['FCALL', 'transfer', ...args]));

    expect(frames.map(({ code }) => code)).toEqual(attempts.map(([code]) => code));
    expect(await balances()).toEqual(before);
  });
});
