import { cpSync } from 'node:fs';
import { expect, it } from 'vitest';
import { dump } from '../support/embedded.ts';
import { startGateway } from '../support/gateway.ts';
import { scratchDirectory } from '../support/scratch.ts';

const YEAR_2100_MS = 4_102_444_800_000;

// Users have directories like this one. When this test fails, fix the reader: never write the fixture again.
it('opens a version 1 directory, with a snapshot and records behind it', async () => {
  const dataDir = scratchDirectory();
  cpSync(new URL('../fixtures/version-1', import.meta.url), dataDir, { recursive: true });
  const socket = await (await startGateway({ dataDir })).connect();

  const keys = await dump({ run: socket.send.bind(socket) });
  expect(keys.filter(({ key }) => !key.startsWith('__keywire:'))).toEqual([
    { key: 'board', type: 'zset', value: ['bob', '-inf', 'ada', '2.5'], expiresAt: -1 },
    { key: 'bytes', type: 'string', value: { base64: 'AP8NCg==' }, expiresAt: -1 },
    { key: 'events', type: 'stream', value: [['1-1', ['kind', 'start']]], expiresAt: -1 },
    { key: 'jobs', type: 'list', value: ['two', 'three'], expiresAt: YEAR_2100_MS },
    { key: 'long', type: 'string', value: 'é'.repeat(100), expiresAt: -1 },
    { key: 'tags', type: 'set', value: ['blue', 'red'], expiresAt: -1 },
    {
      key: 'user',
      type: 'hash',
      value: [
        ['name', 'Ada'],
        ['visits', '2'],
      ],
      expiresAt: -1,
    },
    { key: 'visits', type: 'string', value: '11', expiresAt: YEAR_2100_MS },
  ]);
  expect(await socket.send('XADD', 'events', '5-*', 'kind', 'next')).toBe('5-6');

  const posts = await socket.send('FEED.HISTORY', 'room');
  expect(posts).toEqual([expect.arrayContaining(['ada', 'Hello']), expect.arrayContaining(['ada', 'Edited'])]);
  expect(await socket.send('FEED.UNREAD', 'room', 'AS', 'bob')).toBe(1);
});
