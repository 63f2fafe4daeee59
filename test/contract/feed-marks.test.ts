import { describe, expect, it } from 'vitest';
import { engines } from '../support/engines.ts';
import { fieldsOf, numbered, postAll, rules, startChat } from '../support/feeds.ts';
import { tokenFor } from '../support/gateway.ts';

describe.each(engines)('read marks on $name', (engine) => {
  it("counts neither one's own posts, nor edits, nor deleted posts", async () => {
    const { gateway, ada, bob, operator } = await startChat({ engine });
    const ids = await postAll(ada, 'room:1', numbered(4));
    await bob.send('FEED.POST', 'room:1', 'own');
    await (await gateway.user('bobby')).send('FEED.POST', 'room:1', 'by a longer name');
    await ada.send('FEED.EDIT', 'room:1', ids[0], 'edited');
    await ada.send('FEED.DELETE', 'room:1', ids[2]);

    expect(await bob.send('FEED.UNREAD', 'room:1')).toBe(4);
    await bob.send('FEED.MARK', 'room:1', ids[2]);
    expect(await bob.send('FEED.UNREAD', 'room:1')).toBe(2);
    await operator.send('FEED.MARK', 'room:1', ids[3], 'AS', 'bob');
    expect(await operator.send('FEED.UNREAD', 'room:1', 'AS', 'bob')).toBe(1);
    expect(await ada.request('FEED.UNREAD', 'room:1', 'AS', 'bob')).toMatchObject({ code: 'NOPERM' });
  });

  it('moves a mark only forward, and only to an id of this feed', async () => {
    const { ada, bob } = await startChat({ engine });
    const start = await ada.send('FEED.FOLLOW', 'room:1');
    const ids = await postAll(ada, 'room:1', numbered(2));
    const foreign = await postAll(ada, 'room:2', numbered(3));

    for (const id of [start, ...foreign])
      await expect(bob.send('FEED.MARK', 'room:1', id)).rejects.toThrow('never issued');
    expect(await bob.send('FEED.MARKS', 'room:1')).toEqual([]);
    expect(await bob.send('FEED.MARK', 'room:1', ids[1])).toBe(ids[1]);
    expect(await bob.send('FEED.MARK', 'room:1', ids[0])).toBe(ids[1]);
  });

  it('stays right while two tabs mark and new posts arrive', async () => {
    const { gateway, ada, bob } = await startChat({ engine });
    const tab = await gateway.user('bob');
    const ids = await postAll(ada, 'room:1', numbered(40));
    await tab.send('FEED.FOLLOW', 'room:1');

    await Promise.all([
      ...ids.slice(0, 30).map((id) => bob.send('FEED.MARK', 'room:1', id)),
      ...ids.slice(0, 20).map((_, index) => tab.send('FEED.MARK', 'room:1', ids[19 - index])),
      postAll(ada, 'room:1', numbered(25)),
    ]);

    expect(await bob.send('FEED.UNREAD', 'room:1')).toBe(35);
    const pushed = (await tab.takePushes()).filter(({ type }) => type === 'mark').map(({ id }) => id);
    expect(pushed).toEqual([...new Set(pushed)].sort());
    expect(pushed.at(-1)).toBe(ids[29]);
  });

  it("shows other people's marks only with receipts", async () => {
    const { ada, bob } = await startChat({ engine });
    const seen = {};
    for (const feed of ['room:1', 'open:1']) {
      const id = await ada.send('FEED.POST', feed, 'Hi');
      await bob.send('FEED.FOLLOW', feed);
      for (const reader of [ada, bob]) await reader.send('FEED.MARK', feed, id);
      const listed = Object.keys(fieldsOf(await bob.send('FEED.MARKS', feed))).sort();
      seen[feed] = { listed, pushed: (await bob.takePushes()).map(({ user }) => user) };
    }

    expect(seen).toEqual({
      'room:1': { listed: ['bob'], pushed: ['bob'] },
      'open:1': { listed: ['ada', 'bob'], pushed: ['ada', 'bob'] },
    });
  });

  it('stops the marks of others, but not the entries, when a new token lacks receipts', async () => {
    const { gateway, ada } = await startChat({ engine, rules: [...rules, { feeds: '${sees}', allow: ['receipts'] }] });
    const eve = await gateway.user('eve', { sees: 'room:1' });
    await eve.send('FEED.FOLLOW', 'room:1');

    await eve.send('AUTH', await tokenFor('eve'));
    await ada.send('FEED.MARK', 'room:1', await ada.send('FEED.POST', 'room:1', 'Hi'));

    expect((await eve.takePushes()).map(({ type }) => type)).toEqual(['revoked', 'entry']);
  });

  it('starts the marks of others when a new token brings receipts', async () => {
    const { gateway, ada } = await startChat({ engine, rules: [...rules, { feeds: '${sees}', allow: ['receipts'] }] });
    const eve = await gateway.user('eve');
    await eve.send('FEED.FOLLOW', 'room:1');

    await eve.send('AUTH', await tokenFor('eve', { sees: 'room:1' }));
    await eve.send('AUTH', await tokenFor('eve', { sees: 'room:1' }));
    await ada.send('FEED.MARK', 'room:1', await ada.send('FEED.POST', 'room:1', 'Hi'));
    expect(await eve.takePushes()).toMatchObject([{ type: 'entry' }, { type: 'mark', user: 'ada' }]);

    await eve.send('AUTH', await tokenFor('eve'));
    await ada.send('FEED.MARK', 'room:1', await ada.send('FEED.POST', 'room:1', 'Bye'));
    expect(await eve.takePushes()).toMatchObject([{ type: 'revoked' }, { type: 'entry' }]);
  });

  it("pushes a user's marks to a socket that followed before it signed in", async () => {
    const { gateway, ada, bob, operator } = await startChat({ engine });
    const tab = await gateway.connect();
    const id = await operator.send('FEED.POST', 'news', 'Extra');
    await tab.send('FEED.FOLLOW', 'news');

    await tab.send('AUTH', await tokenFor('ada'));
    for (const reader of [bob, ada]) await reader.send('FEED.MARK', 'news', id);

    expect(await tab.takePushes()).toEqual([{ type: 'mark', feed: 'news', user: 'ada', id }]);
  });

  it('gives an anonymous reader entries and no marks', async () => {
    const { gateway, operator } = await startChat({ engine });
    const stranger = await gateway.connect();
    await stranger.send('FEED.FOLLOW', 'news');
    const id = await operator.send('FEED.POST', 'news', 'Extra');
    await operator.send('FEED.MARK', 'news', id, 'AS', 'ada');

    expect(await stranger.request('FEED.MARK', 'news', id)).toMatchObject({ code: 'NOAUTH' });
    expect(await stranger.send('FEED.MARKS', 'news')).toEqual([]);
    expect(await stranger.takePushes()).toMatchObject([{ data: 'Extra' }]);
  });
});
