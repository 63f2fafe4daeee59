import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { createServer } from 'vite';
import { expect, it, onTestFinished } from 'vitest';
import { enter, reconnectNow, textsOf, useChromium } from '../support/browser.ts';
import { startChild } from '../support/child.ts';
import { secret } from '../support/gateway.ts';
import { describeWith } from '../support/installed.ts';
import { runProgram, startProgram } from '../support/program.ts';
import { freePort, scratchDirectory } from '../support/scratch.ts';

const tutorial = readFileSync('docs/tutorial.md', 'utf8');

/** The reader's project: each file that the tutorial says to save, on free ports, with the built package installed. */
async function followTutorial() {
  const [cwd, port, pagePort] = [scratchDirectory(), await freePort(), await freePort()];
  for (const [, name, text] of tutorial.matchAll(/Save this as `(.+?)`:\n\n```\w+\n(.*?)```/gs)) {
    writeFileSync(
      join(cwd, name),
      text.replace(':8080', `:${port}`).replace('localhost:5173', `127.0.0.1:${pagePort}`),
    );
  }
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(resolve('.'), join(cwd, 'node_modules/keywire'));
  for (const name of ['react', 'react-dom', 'ws'])
    symlinkSync(resolve('node_modules', name), join(cwd, 'node_modules', name));

  const startGateway = (args = [], env = {}) => startProgram(['--port', port, ...args], { cwd, env });
  return { cwd, pagePort, startGateway };
}

it("the tutorial's script prints what the tutorial says", async () => {
  const { cwd, startGateway } = await followTutorial();
  await startGateway();

  const script = startChild(process.execPath, ['first.mjs'], { cwd, env: {} });

  expect(await script.exited, script.stderr).toBe(0);
  expect(script.stdout).toBe(/prints:\n\n```text\n(.*?)```/s.exec(tutorial)[1]);
});

describeWith('chromium')("the tutorial's guestbook", () => {
  const openTab = useChromium();

  it('updates in two tabs, survives a restart, and then runs secured', async () => {
    const { cwd, pagePort, startGateway } = await followTutorial();
    const server = { host: '127.0.0.1', port: pagePort, fs: { allow: [cwd, resolve('dist')] } };
    const vite = await createServer({
      root: cwd,
      configFile: false,
      cacheDir: join(cwd, '.vite'),
      logLevel: 'error',
      server,
    });
    onTestFinished(() => vite.close());
    await vite.listen();
    const visit = async (answer) => {
      const page = await openTab('about:blank');
      page.on('dialog', (prompt) => prompt.accept(answer));
      await page.goto(`http://127.0.0.1:${pagePort}`);
      await page.getByText('(online)').waitFor();
      return page;
    };
    const entriesOf = (page) => textsOf(page.getByRole('listitem'));

    let gateway = await startGateway();
    const [ada, bob] = [await visit('ada'), await visit('bob')];
    await enter(ada.getByRole('textbox'), 'Hello');
    await entriesOf(bob).toEqual(['ada: Hello ']);
    await bob.getByText('Here now: ada, bob').waitFor();

    await gateway.kill('SIGINT');
    await enter(bob.getByRole('textbox'), 'Anyone?');
    await entriesOf(bob).toEqual(['ada: Hello ', 'bob: Anyone? (pending)']);
    gateway = await startGateway();
    await reconnectNow(ada, bob);
    await entriesOf(ada).toEqual(['ada: Hello ', 'bob: Anyone? ']);

    for (const page of [ada, bob]) await page.close();
    await gateway.kill('SIGINT');
    const env = { KEYWIRE_SECRET: secret };
    const { stdout: token } = await runProgram(['token', '--sub', 'alice'], { env });
    await startGateway(['--config', 'keywire.json'], env);
    const alice = await visit(token.trim());
    await enter(alice.getByRole('textbox'), 'Signed');
    await entriesOf(alice).toContain('alice: Signed ');
  });
});
