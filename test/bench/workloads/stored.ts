import { statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { runLoad } from '../processes.ts';
import { openSocket, times } from '../socket.ts';
import { PORT, RESP_PORT, systems } from '../systems.ts';

const MILLION = 1_000_000;

const inMilliseconds = (measure) => ({ unit: ' ms', peers: [], settings: { engine: 'disk' }, measure });

async function timed(action) {
  const startedAt = performance.now();
  await action();
  return performance.now() - startedAt;
}

/** Writes 16-byte keys, nearly all of them distinct when `keyspace` is large. */
const writeKeys = (count, keyspace) =>
  runLoad(['redis-benchmark', '-p', RESP_PORT, '-t', 'set', '-d', 10, '-P', 16, '-n', count, '-r', keyspace]);

async function post({ send }, feed, count) {
  const ids = [];
  while (ids.length < count) {
    ids.push(
      ...(await Promise.all(times(Math.min(1000, count - ids.length), () => send('FEED.POST', feed, 'x'.repeat(100))))),
    );
  }
  return ids;
}

export const storedWorkloads = {
  /** From starting the program until `/readyz` passes, with a million keys. */
  load: inMilliseconds(async (run) => {
    await writeKeys(MILLION * run.scale, 2e9);
    await run.servers.stop();
    return timed(async () => {
      await systems.keywire(run.servers, run);
      while (!(await fetch(`http://127.0.0.1:${PORT}/readyz`)).ok) await sleep(20);
    });
  }),

  /** The slowest read while the log of a million keys is compacted. */
  compaction: inMilliseconds(async ({ scratch, scale }) => {
    const { send } = await openSocket(PORT);
    await writeKeys(MILLION * scale, 2e9);
    const log = join(scratch, 'data/keywire.log');
    const { ino } = statSync(log);
    let slowestMs = 0;
    async function read() {
      for (; statSync(log).ino === ino; await sleep(1))
        slowestMs = Math.max(slowestMs, await timed(() => send('GET', 'k')));
    }
    async function write({ send }) {
      while (statSync(log).ino === ino) await send('SET', 'filler', 'x'.repeat(50_000));
    }
    await Promise.all([read(), write(await openSocket(PORT))]);
    return slowestMs;
  }),

  /** A thousand reads in turn from the middle of a feed, so each figure is also microseconds a read. */
  'feed-reads': inMilliseconds(async () => {
    const socket = await openSocket(PORT);
    const figures = {};
    for (const size of [1000, MILLION]) {
      const feed = `room:${size}`;
      const middle = (await post(socket, feed, size))[size / 2];
      await socket.send('FEED.MARK', feed, middle, 'AS', 'reader');
      const reads = {
        unread: ['FEED.UNREAD', feed, 'AS', 'reader'],
        history: ['FEED.HISTORY', feed, 'BEFORE', middle],
      };
      for (const [name, command] of Object.entries(reads)) {
        const readOften = async () => {
          for (let count = 0; count < 1000; count++) await socket.send(...command);
        };
        await readOften();
        figures[`${name} ${size}`] = await timed(readOften);
      }
    }
    return figures;
  }),

  /** Until 5,000 clients have connected and caught up, each having missed from 1 to 200 posts of one room. */
  'feed-resume': inMilliseconds(async ({ scale }) => {
    const ids = await post(await openSocket(PORT), 'room:1', 201);
    async function resume(client) {
      let entries = 0;
      const { send } = await openSocket(PORT, { query: '?batch=1', onPush: () => entries++ });
      await send('FEED.FOLLOW', 'room:1', 'AFTER', ids[client % 200]);
      if (entries !== 200 - (client % 200)) throw new Error(`client ${client} got ${entries} entries`);
    }
    return timed(() => Promise.all(times(5000 * scale, resume)));
  }),
};
