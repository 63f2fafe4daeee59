import { appendFileSync, readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { RecordWriter } from '../../server/engine/embedded/storage/format.ts';
import { createEngine, startEngine } from '../support/embedded.ts';
import { scratchDirectory } from '../support/scratch.ts';
import { SimulatedDisk } from '../support/simulated-disk.ts';

/** A closed directory whose log ends with a transaction. `offsets` are where its three records start. */
async function writeLog() {
  const store = await startEngine();
  const offsets = [];
  for (const commands of [[['SET', 'a', 1]], [['SET', 'b', 2]], ['c', 'd'].map((key) => ['SET', key, 3])]) {
    offsets.push(statSync(store.logPath).size);
    await store.exec(...commands);
  }
  await store.engine.close();
  return { ...store, offsets, bytes: readFileSync(store.logPath) };
}

const flipped = (bytes, offset) => bytes.map((byte, index) => (index === offset ? byte ^ 0x10 : byte));

describe('a torn last record', () => {
  it('is dropped whole, wherever it was cut, with a log line', async () => {
    const { logPath, offsets, bytes, restart } = await writeLog();
    for (let size = offsets[2] + 1; size < bytes.length; size++) {
      writeFileSync(logPath, bytes.subarray(0, size));
      const { run, lines, engine } = await restart();

      expect(run('MGET', 'a', 'b', 'c', 'd')).toEqual(['1', '2', null, null]);
      expect(lines).toEqual([
        `Dropped a torn last record from ${logPath}: ${size - offsets[2]} bytes at offset ${offsets[2]}`,
      ]);
      await engine.close();
    }
  });

  it('may end in zeros from anywhere, as after a power cut', async () => {
    const { logPath, offsets, bytes, restart } = await writeLog();
    for (const kept of [2, 6, 10, 20]) {
      writeFileSync(logPath, Buffer.concat([bytes.subarray(0, offsets[2] + kept), Buffer.alloc(4096)]));
      const { run, engine } = await restart();

      expect(run('MGET', 'a', 'b', 'c', 'd')).toEqual(['1', '2', null, null]);
      await engine.close();
    }
  });

  it('may be zeros, and leaves no trace behind later writes', async () => {
    const { logPath, restart } = await writeLog();
    appendFileSync(logPath, Buffer.alloc(4096));
    const first = await restart();
    await first.run('SET', 'e', 4);

    const second = await first.restart();
    expect(second.run('DBSIZE')).toBe(5);
    expect(second.lines).toEqual([]);
  });
});

describe('the start stops, and changes nothing,', () => {
  it('at a flipped bit anywhere before the last record', async () => {
    const { logPath, offsets, bytes, restart } = await writeLog();
    for (let offset = 0; offset < offsets[2]; offset++) {
      const damaged = flipped(bytes, offset);
      writeFileSync(logPath, damaged);
      const where = offset >= 8 && offset < 12 ? 8 : (offsets.findLast((start) => start <= offset) ?? 0);

      await expect(restart()).rejects.toThrow(new RegExp(`^${logPath} .*offset ${where}\\b.*estore a backup`));
      expect(readFileSync(logPath)).toEqual(damaged);
    }
  });

  it.each([
    { damage: 'garbage over the last records', spoil: (bytes, start) => bytes.fill('garbage', start) },
    { damage: 'a bad record before a torn one', spoil: (bytes, start) => flipped(bytes, start + 14).subarray(0, -1) },
  ])('at $damage', async ({ spoil }) => {
    const { logPath, offsets, bytes, restart } = await writeLog();
    const damaged = spoil(bytes, offsets[1]);
    writeFileSync(logPath, damaged);

    await expect(restart()).rejects.toThrow(`is damaged at offset ${offsets[1]}`);
    expect(readFileSync(logPath)).toEqual(damaged);
  });

  it('at a newer format', async () => {
    const { logPath, bytes, restart } = await writeLog();
    bytes.writeUInt32LE(2, 8);
    writeFileSync(logPath, bytes);

    await expect(restart()).rejects.toThrow(/format version 2 .*Upgrade Keywire/);
  });

  it('at a command that this release lacks', async () => {
    const { logPath, bytes, restart } = await writeLog();
    const writer = new RecordWriter();
    writer.add('FUTURE', ['key']);
    writer.seal();
    appendFileSync(logPath, writer.take());

    await expect(restart()).rejects.toThrow(`at offset ${bytes.length} that this release cannot replay`);
  });

  it('at a snapshot that was cut short, until it is cut where the message says', async () => {
    const { run, lines, engine, logPath, restart } = await startEngine({ minCompactionBytes: 100 });
    await run('MSET', 'a', 'x'.repeat(100_000), 'b', 'x'.repeat(100_000));
    await expect.poll(() => lines).toEqual([expect.stringContaining('Compacted')]);
    await engine.close();
    truncateSync(logPath, 150_000);

    const { message } = await restart().catch((error) => error);
    truncateSync(logPath, Number(/truncate -s (\d+)/.exec(message)[1]));

    const salvaged = await restart();
    expect(salvaged.run('DBSIZE')).toBe(1);
    expect(salvaged.lines).toEqual([expect.stringContaining('are lost')]);
  });

  it('where the directory cannot be made', async () => {
    const file = join(scratchDirectory(), 'file');
    writeFileSync(file, '');

    await expect(startEngine({ directory: file })).rejects.toThrow(`Cannot use the data directory ${file}: EEXIST`);
  });
});

it('keeps the data from other users, also after a compaction', async () => {
  const directory = join(scratchDirectory(), 'data');
  const { run, lines, logPath } = await startEngine({ directory, minCompactionBytes: 100 });
  const modes = () => [directory, logPath].map((path) => statSync(path).mode & 0o777);
  expect(modes()).toEqual([0o700, 0o600]);

  await run('SET', 'big', 'x'.repeat(200));
  await expect.poll(() => lines).toEqual([expect.stringContaining('Compacted')]);
  expect(modes()).toEqual([0o700, 0o600]);
});

describe('a load under way', () => {
  async function startLoading() {
    const files = new SimulatedDisk();
    const first = await startEngine({ files });
    await Promise.all(['a', 'b', 'c'].map((key) => first.run('SET', key, 'x'.repeat(700_000))));
    await first.engine.close();
    const reads = files.stall('read');
    const store = createEngine({ files, directory: first.directory });
    const started = store.engine.start();
    await reads.next();
    await reads.next();
    return { ...store, reads, started };
  }

  it('is not ready, refuses data commands and shows its progress', async () => {
    const { engine, run, lines, reads, started } = await startLoading();
    await reads.reached();
    expect(engine.ready).toBe(false);
    expect(run('GET', 'a').code).toBe('UNAVAILABLE');

    const later = vi.spyOn(performance, 'now').mockReturnValue(performance.now() + 2000);
    onTestFinished(() => later.mockRestore());
    reads.release();
    await started;

    expect(lines).toContainEqual(expect.stringMatching(/^Loading .*: 33%, 1 keys$/));
    expect(engine.ready).toBe(true);
  });

  it('replays the same while clients publish', async () => {
    let now = 1000;
    const files = new SimulatedDisk();
    const { run, engine, directory } = await startEngine({ files, clock: () => now });
    run('SET', 'session', 'ada', 'PX', 100);
    run('SET', 'visits', 5, 'PX', 100);
    run('SET', 'padding', 'x'.repeat(700_000));
    run('PERSIST', 'session');
    await run('INCR', 'visits');
    await engine.close();

    now += 200;
    const loading = createEngine({ files, directory, clock: () => now });
    files.onCall = () => loading.run('PUBLISH', 'news', 'meanwhile');
    await loading.engine.start();

    expect(loading.run('MGET', 'session', 'visits')).toEqual(['ada', null]);
  });

  it('can be closed', async () => {
    const { engine, reads, started, restart } = await startLoading();
    const closed = engine.close();
    reads.release();

    await expect(started).rejects.toThrow('closed before it had started');
    await closed;
    expect((await restart()).run('DBSIZE')).toBe(3);
  });
});

describe.each([
  { path: 'a short path', name: 'data' },
  { path: 'a path too long for a socket', name: 'long'.repeat(40) },
])('the lock on $path', ({ name }) => {
  it('keeps a second gateway out until the first has closed', async () => {
    const directory = join(scratchDirectory(), name, 'nested');
    const { engine } = await startEngine({ directory });

    await expect(startEngine({ directory })).rejects.toThrow(`${directory} is in use by another gateway`);
    await expect(startEngine({ directory })).rejects.toThrow('in use');
    await engine.close();
    expect(readdirSync(directory)).toEqual(['keywire.log']);
    expect((await startEngine({ directory })).engine.ready).toBe(true);
  });

  it('lets exactly one of many in when they start together', async () => {
    const directory = join(scratchDirectory(), name);
    const starts = await Promise.allSettled(Array.from({ length: 4 }, () => startEngine({ directory })));

    expect(starts.filter(({ status }) => status === 'fulfilled')).toHaveLength(1);
  });
});
