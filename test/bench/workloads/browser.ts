import { chromium } from 'playwright-core';
import { findProgram } from '../../support/find-program.ts';
import { here, PORT } from '../systems.ts';

const origin = `http://127.0.0.1:${PORT}`;

/** Each leaves a `call(key, value)` in the page, which stores a value through the system's own SDK. */
const clients = {
  keywire: `import('/dist/web/client/index.js').then(({ connect }) => {
    const kw = connect('ws://127.0.0.1:${PORT}/ws');
    globalThis.call = (key, value) => kw.set(key, value);
  })`,
  'socket.io': `import('/socket.io/socket.io.esm.min.js').then(({ io }) => {
    const socket = io({ transports: ['websocket'] });
    globalThis.call = (key, value) => socket.emitWithAck('set', key, value);
  })`,
};

/** Calls a second from a page in Chromium, which makes `burst` of them in one tick and awaits them. */
const sdkCalls = (burst) => ({
  unit: '/s',
  peers: ['socket.io'],
  async measure({ system, payload, text, scale }) {
    const args = ['--disable-features=LocalNetworkAccessChecks'];
    const browser = await chromium.launch({ executablePath: findProgram('chromium'), args });
    try {
      const page = await browser.newPage();
      await page.route('**/page', (route) => route.fulfill({ contentType: 'text/html', body: '' }));
      await page.route('**/dist/**', (route) =>
        route.fulfill({ path: here(`../..${new URL(route.request().url()).pathname}`) }),
      );
      await page.goto(`${origin}/page`);
      await page.evaluate(clients[system]);
      const value = text === 'utf8' ? 'é'.repeat(payload / 2) : 'x'.repeat(payload);
      const callFor = (ms) =>
        page.evaluate(`(async () => {
        let calls = 0;
        const startedAt = performance.now();
        for (; performance.now() < startedAt + ${ms}; calls += ${burst * scale}) {
          await Promise.all(Array.from({ length: ${burst * scale} }, (_, key) => call('k:' + key, '${value}')));
        }
        return (1000 * calls) / (performance.now() - startedAt);
      })()`);
      await callFor(1500);
      return await callFor(2000);
    } finally {
      await browser.close();
    }
  },
});

export const browserWorkloads = { 'sdk-request': sdkCalls(1), 'sdk-burst': sdkCalls(100) };
