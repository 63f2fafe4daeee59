import { readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, it } from 'vitest';
import { exportData } from '../../server/cli/export.ts';
import { FILE_HEADER_BYTES } from '../../server/engine/embedded/storage/format.ts';
import { VOLATILE_PREFIX } from '../../server/engine/engine.ts';
import { startChild } from '../support/child.ts';
import { dump, startEngine } from '../support/embedded.ts';
import { startGateway } from '../support/gateway.ts';
import { describeWith, findProgram } from '../support/installed.ts';
import { runProgram, spawnProgram } from '../support/program.ts';
import { startRedis } from '../support/redis-server.ts';
import { scratchDirectory } from '../support/scratch.ts';

async function exported(directory) {
  const output = new PassThrough();
  const [written] = await Promise.all([text(output), exportData(directory, output).finally(() => output.end())]);
  return written;
}

describeWith('redis-server', 'redis-cli')('keywire export | redis-cli --pipe', () => {
  it('moves every key and feed to Redis, from beside a running gateway, and can be repeated', async () => {
    const dataDir = scratchDirectory();
    const source = await (await startGateway({ dataDir })).connect();
    const many = Array.from({ length: 3000 }, (_, index) => index);
    await source.transact(
      ['SET', 'bytes', { base64: 'AP8NCg==' }, 'EX', 1000],
      ['RPUSH', 'list', ...many],
      ['PEXPIRE', 'list', 1_000_000],
      ['SADD', 'set', ...many],
      ['HSET', 'hash', ...many],
      ['ZADD', 'zset', '-inf', 'low', 0.5, 'é', 'inf', 'high'],
      ['XADD', 'stream', '1-1', 'a', 1],
      ['XADD', 'stream', '9-1', 'b', 2],
      ['XDEL', 'stream', '9-1'],
    );
    await source.send('FEED.POST', 'room', 'Hi');

    const redis = await startRedis();
    for (let time = 0; time < 2; time++) {
      const pipe = startChild(findProgram('redis-cli'), ['-p', redis.port, '--pipe']);
      const program = spawnProgram(['export', '--data-dir', dataDir]);
      program.child.stdout.pipe(pipe.child.stdin);
      expect([await program.exited, await pipe.exited]).toEqual([0, 0]);
      expect(pipe.stdout).toContain('errors: 0');
    }

    const target = await (await startGateway({ redis: redis.url })).connect();
    const lastingKeysOf = async (socket) =>
      (await dump({ run: socket.send.bind(socket) })).filter(({ key }) => !key.startsWith(VOLATILE_PREFIX));
    expect(await lastingKeysOf(target)).toEqual(await lastingKeysOf(source));
    expect(await target.send('FEED.HISTORY', 'room')).toEqual(await source.send('FEED.HISTORY', 'room'));
    expect(await target.send('XADD', 'stream', '9-*', 'c', 3)).toBe('9-2');
  });
});

it('leaves out volatile and expired keys', async () => {
  const { exec, directory } = await startEngine({ clock: () => 1000 });
  await exec(['SET', `${VOLATILE_PREFIX}here`, 1], ['SET', 'past', 1, 'PX', 5], ['SET', 'kept', 'yes']);

  expect(await exported(directory)).toBe('*3\r\n$3\r\nSET\r\n$4\r\nkept\r\n$3\r\nyes\r\n');
});

it('says so when keys have been cut off the snapshot', async () => {
  const { run, lines, engine, directory, logPath } = await startEngine({ minCompactionBytes: 100 });
  await run('SET', 'big', 'x'.repeat(200));
  await expect.poll(() => lines).toEqual([expect.stringContaining('Compacted')]);
  await engine.close();
  truncateSync(logPath, FILE_HEADER_BYTES);

  expect((await runProgram(['export', '--data-dir', directory])).stderr).toContain('has been cut at offset 24');
});

it('prints nothing and fails, for a damaged log or a wrong directory', async () => {
  const { run, engine, directory, logPath } = await startEngine();
  for (const value of ['first', 'second', 'third']) await run('SET', value, 1);
  await engine.close();
  writeFileSync(logPath, readFileSync(logPath, 'latin1').replace('second', 'SECOND'), 'latin1');

  for (const [dataDir, cause] of [
    [directory, 'is damaged at offset'],
    [scratchDirectory(), "Is it the gateway's --data-dir?"],
  ]) {
    const result = await runProgram(['export', '--data-dir', dataDir]);
    expect(result).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(cause) });
  }
});
