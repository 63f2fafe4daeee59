import { exec } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { appsConfig, expectAccessible, textsOf, useChromium } from '../support/browser.ts';
import { apiKey, startGateway, tokenFor } from '../support/gateway.ts';
import { describeWith } from '../support/installed.ts';

const bellOf = (page) => expect.poll(() => page.locator('.bell').getAttribute('aria-label'));
const noticesOf = (page) => textsOf(page.getByRole('list', { name: 'Notices' }).locator('p'));

describeWith('chromium', 'curl')('the notifications app', () => {
  const openTab = useChromium();

  async function openInbox({ url }, signIn) {
    const page = await openTab(`${url}/notifications`, { signIn });
    await page.getByText('All quiet').waitFor();
    return page;
  }

  it('toasts a notice, counts it, and lets it be read and deleted', async () => {
    const page = await openInbox(await startGateway(), 'ada');

    await page.getByLabel('Kind').selectOption('friend');
    await page.getByLabel('Text').fill('<b>bob</b> says hi');
    await page.getByRole('button', { name: 'Send' }).click();

    await textsOf(page.locator('.toast p')).toEqual(['<b>bob</b> says hi']);
    await bellOf(page).toBe('1 unread');
    await expectAccessible(page);
    await page.getByRole('button', { name: 'Mark read' }).click();
    await bellOf(page).toBe('0 unread');
    await page.getByRole('button', { name: 'Delete' }).click();
    await noticesOf(page).toEqual([]);

    await page.getByLabel('Text').fill('x'.repeat(3000));
    await page.getByLabel('Text').press('Enter');
    await noticesOf(page).toEqual([`${'x'.repeat(2000)}… Show more`]);
  });

  it.each(['local', 'secured'])('shows a curl line that works, in %s mode', async (mode) => {
    const gateway = await startGateway(mode === 'secured' ? await appsConfig() : {});
    const page = await openInbox(gateway, mode === 'secured' ? await tokenFor('ada') : 'ada');
    const text = `It's "$HOME" & more`;

    await page.getByLabel('Text').fill(text);
    await promisify(exec)(await page.locator('.curl pre').textContent(), {
      env: { PATH: process.env.PATH, KEYWIRE_API_KEY: apiKey },
    });

    await noticesOf(page).toEqual([text]);
    await bellOf(page).toBe('1 unread');
  });

  it('hears no chat in any tab while busy, and finds it waiting afterwards', async () => {
    const gateway = await startGateway(await appsConfig());
    const backEnd = await gateway.operator();
    const tabs = [await openInbox(gateway, await tokenFor('ada')), await openInbox(gateway, await tokenFor('ada'))];

    await tabs[0].getByRole('switch').click();
    for (const tab of tabs) await tab.getByText('Chat is unsubscribed').waitFor();
    await backEnd.send('FEED.POST', 'inbox:ada:chat', 'Lunch?');
    await backEnd.send('FEED.POST', 'inbox:ada:email', 'Invoice');
    await textsOf(tabs[1].locator('.toast p')).toEqual(['Invoice']);
    for (const tab of tabs) await bellOf(tab).toBe('1 unread');
    await tabs[1].getByRole('switch').press('Space');

    for (const tab of tabs) await bellOf(tab).toBe('2 unread');
    await noticesOf(tabs[0]).toContain('Lunch?');
  });

  it("keeps every badge at the server's count while two tabs mark notices read and new ones arrive", async () => {
    const gateway = await startGateway();
    const [backEnd, ada] = [await gateway.operator(), await gateway.user('ada')];
    const tabs = [await openInbox(gateway, 'ada'), await openInbox(gateway, 'ada')];
    const inboxes = ['email', 'chat', 'friend'].map((kind) => `inbox:ada:${kind}`);
    const postToAll = (text) => backEnd.batch(inboxes.map((inbox) => ['FEED.POST', inbox, text]));

    await postToAll('first');
    await bellOf(tabs[0]).toBe('3 unread');
    for (let round = 0; round < 9; round++) {
      const marking = tabs.map((tab) => tab.evaluate("document.querySelector('.inbox-head button').click()"));
      await Promise.all([postToAll(`round ${round}`), ...marking]);
    }
    await postToAll('last');

    const disagreements = async () => {
      const count = (await ada.batch(inboxes.map((inbox) => ['FEED.UNREAD', inbox]))).reduce(
        (sum, { result }) => sum + result,
        0,
      );
      const bells = await Promise.all(tabs.map((tab) => tab.locator('.bell').getAttribute('aria-label')));
      return count >= 3 && count < 33
        ? bells.filter((bell) => bell !== `${count} unread`)
        : [`the server counts ${count}`];
    };
    await expect.poll(disagreements).toEqual([]);
    await tabs[0].getByRole('button', { name: 'Mark all read' }).click();
    for (const tab of tabs) await bellOf(tab).toBe('0 unread');
  });
});
