import { readFileSync, statSync } from 'node:fs';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { VOLATILE_PREFIX } from '../../server/engine/engine.ts';
import { engineCommands } from '../../shared/commands/index.ts';
import { dump, startEngine } from '../support/embedded.ts';
import { SimulatedDisk } from '../support/simulated-disk.ts';

/** A lower-case word stands for one of these. Keys mostly keep to one type, so that most commands succeed. */
const keysOf = (type) => [0, 1, 2].map((index) => `${type}${index}`);
const choices = {
  str: keysOf('str'),
  num: keysOf('num'),
  hash: keysOf('hash'),
  list: keysOf('list'),
  set: keysOf('set'),
  zset: keysOf('zset'),
  stream: keysOf('stream'),
  key: ['str', 'num', 'hash', 'list', 'set', 'zset', 'stream'].flatMap(keysOf),
  spare: [...keysOf('spare'), `${VOLATILE_PREFIX}spare`],
  v: ['a', 'b', 'c', 'd', 'e', 'f', '', '\x00\xff\r\n', 'long'.repeat(50)],
  n: [1, 2, 3],
  i: [-2, -1, 0, 1, 2],
  f: [0.1, -2.5, 7, 1e-7, '1e21'],
  ms: [1, 20, 300, 5000],
  at: [1, 1_000_300, 1_002_000, 2_000_000],
  end: ['LEFT', 'RIGHT'],
  id: ['*', '*', '1000500-*', '1001000-1'],
};

const templates = `
  SET str v; SET str v PX ms; SET str v NX EX n; SET str v KEEPTTL GET; SET str v PXAT at; SETNX str v; SETEX str n v
  PSETEX str ms v; GETSET str v; GETDEL str; GETEX str PX ms; GETEX str PERSIST; MSET str v spare v; MSETNX str v str v
  APPEND str v; SETRANGE str n v; INCR num; DECR num; INCRBY num i; DECRBY num i; INCRBYFLOAT num f
  DEL key spare; UNLINK spare; RENAME key spare; RENAMENX spare spare; COPY key spare REPLACE; COPY spare spare REPLACE
  EXPIRE key i; PEXPIRE key ms; PEXPIRE key ms GT; EXPIREAT key 1002; PEXPIREAT key at; PERSIST key
  HSET hash v v v v; HMSET hash v v; HSETNX hash v v; HDEL hash v; HINCRBY hash n i; HINCRBYFLOAT hash f f
  LPUSH list v v v; RPUSH list v v v v v; LPUSHX list v; RPUSHX list v v; LPOP list; RPOP list n; LMPOP 2 list list end
  LMOVE list list end end; RPOPLPUSH list list; BLPOP list list 0; BRPOP list 0; BLMPOP 0 1 list end COUNT n
  BLMOVE list list end end 0; BRPOPLPUSH list list 0; LSET list i v; LINSERT list BEFORE v v; LREM list i v; LTRIM list n -1
  SADD set v v v v v; SADD set v v v; SREM set v; SMOVE set set v; SPOP set; SPOP set n
  SUNIONSTORE set set set; SINTERSTORE spare set set; SDIFFSTORE spare set set
  ZADD zset f v f v f v f v; ZADD zset f v i v n v; ZADD zset GT inf v; ZINCRBY zset f v; ZREM zset v; ZRANGESTORE spare zset 0 i
  ZREMRANGEBYRANK zset i i; ZREMRANGEBYSCORE zset f f; ZREMRANGEBYLEX zset - +; ZPOPMIN zset; ZPOPMAX zset n; ZMPOP 1 zset MIN
  BZPOPMIN zset 0; BZPOPMAX zset 0; BZMPOP 0 1 zset MAX; ZUNIONSTORE zset 2 zset set WEIGHTS f f
  ZINTERSTORE spare 2 zset zset; ZDIFFSTORE spare 2 zset zset
  XADD stream id v v; XADD stream MAXLEN n id v v v v; XDEL stream 1001000-1; XTRIM stream MAXLEN n; XTRIM stream MINID at
  EVAL script 2 set list`
  .trim()
  .split(/\s*[;\n]\s*/)
  .map((template) => template.split(' '));
choices.script = [
  "return redis.call('RPUSH', KEYS[2], redis.call('SPOP', KEYS[1]) or 'none', redis.call('TIME')[2])",
  "redis.call('SADD', KEYS[1], tostring(math.random(1000))) return redis.call('INCR', KEYS[1])",
];

const anyCommand = fc
  .constantFrom(...templates)
  .chain((words) => fc.tuple(...words.map((word) => fc.constantFrom(...(choices[word] ?? [word])))));

it('has a template for every command that writes', () => {
  const covered = new Set(templates.map(([name]) => name));
  const missing = Object.keys(engineCommands).filter((name) => engineCommands[name].writes && !covered.has(name));

  expect(missing).toEqual(['FLUSHALL', 'FLUSHDB']);
});

it.each([
  { compaction: 'without', minCompactionBytes: Infinity },
  { compaction: 'with', minCompactionBytes: 1 },
])('replays random commands exactly, $compaction compaction', async ({ minCompactionBytes }) => {
  let now = 1_000_000;
  const files = new SimulatedDisk();
  let store = await startEngine({ files, minCompactionBytes, clock: () => now });
  const units = fc.sample(fc.array(anyCommand, { minLength: 1, maxLength: 3 }), { seed: 6, numRuns: 2400 });

  const succeeded = new Set();
  const note = ([name], reply) => reply instanceof Error || succeeded.add(name);

  for (const [index, commands] of units.entries()) {
    if (index % 150 === 0) await store.engine.loadScripting();
    if (index % 1000 === 810) store.run(index < 1000 ? 'FLUSHALL' : 'FLUSHDB');
    now += index % 3;
    // Each has its own session, since a lone command may block until a later one feeds it.
    if (commands.length === 1) store.connect().run(...commands[0]);
    else
      Promise.resolve(store.exec(...commands)).then((replies) => commands.map((each, at) => note(each, replies[at])));
    if (index % 4 === 0) await new Promise(setImmediate);
    if (index % 150 < 149) continue;

    const before = (await dump(store)).filter(({ key }) => !key.startsWith(VOLATILE_PREFIX));
    store = await store.restart();
    expect(before.length).toBeGreaterThan(5);
    expect(await dump(store)).toEqual(before);
  }
  expect(templates.filter(([name]) => !succeeded.has(name))).toEqual([]);
  expect(files.counts.rename > 10).toBe(minCompactionBytes === 1);
});

it('snapshots one moment, while keys of every size change, move and go', async () => {
  const store = await startEngine({ minCompactionBytes: 1 });
  const { run, lines } = store;
  const count = 30_000;
  const items = Array.from({ length: count }, (_, index) => index);
  run('RPUSH', 'list', ...items);
  for (const index of items) run('SET', `n${index}`, `${index}`.padEnd(100));

  for (let turn = 1; lines.length === 0; turn++) {
    for (let step = 0; step < 200; step++) {
      const key = `n${(turn * 7919 + step * 104_729) % count}`;
      run(
        ...[
          ['APPEND', key, '!'],
          ['DEL', key],
          ['RENAME', key, `${key}'`],
          ['LMOVE', 'list', 'other', 'LEFT', 'LEFT'],
        ][step % 4],
      );
    }
    await new Promise(setImmediate);
  }

  expect(lines).toEqual([expect.stringContaining('Compacted')]);
  const before = await dump(store);
  expect(await dump(await store.restart())).toEqual(before);
});

it('keeps the log near the size of the data, also after most of that is deleted', async () => {
  const { run, logPath } = await startEngine({ minCompactionBytes: 100_000 });
  const keys = Array.from({ length: 100 }, (_, index) => `key${index}`);
  const sizeAfterWrite = async () => (await run('INCR', 'writes')) && statSync(logPath).size;

  for (let round = 0; round < 10; round++) await Promise.all(keys.map((key) => run('SET', key, 'x'.repeat(10_000))));
  await expect.poll(sizeAfterWrite).toBeLessThan(2_100_000);
  await run('DEL', ...keys);
  await expect.poll(sizeAfterWrite).toBeLessThan(100_000);
});

it('never stores a volatile key', async () => {
  const { run, logPath, lines, restart } = await startEngine({ minCompactionBytes: 1000 });
  const key = `${VOLATILE_PREFIX}presence`;
  await run('MSET', key, 'ada', 'lasting', 1);
  expect(readFileSync(logPath, 'latin1')).not.toContain(key);

  await run('SET', 'big', 'x'.repeat(1000));
  await expect.poll(() => lines).toEqual([expect.stringContaining('Compacted')]);
  expect(readFileSync(logPath, 'latin1')).not.toContain(key);
  expect((await restart()).run('MGET', key, 'lasting')).toEqual([null, '1']);
});

it('does not bring back a key that expired while the gateway was down', async () => {
  let now = 1000;
  const { run, restart } = await startEngine({ clock: () => now });
  run('SET', 'visits', 1, 'PX', 100);
  await run('INCR', 'visits');

  now += 200;
  expect((await restart()).run('GET', 'visits')).toBeNull();
});

it('breaks a watch on a key that expires and is then flushed, and replays what follows', async () => {
  let now = 1000;
  const { run, connect, restart } = await startEngine({ clock: () => now });
  await run('SET', 'offer', 1, 'PX', 100);
  const watcher = connect();
  watcher.session.watch(['offer']);

  now += 200;
  run('FLUSHALL');

  expect(await watcher.exec(['SET', 'taken', 1])).toBeNull();
  await run('RPUSH', 'offer', 'new');
  expect(await dump(await restart())).toEqual([{ key: 'offer', type: 'list', value: ['new'], expiresAt: -1 }]);
});
