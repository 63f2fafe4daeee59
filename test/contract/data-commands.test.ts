import { describe, expect, it } from 'vitest';
import { unsupportedCommands } from '../../shared/commands/unsupported.ts';
import { engines } from '../support/engines.ts';
import { startGateway } from '../support/gateway.ts';

// What the differential test cannot compare: chance, time, and walks that each server takes its own way.

const numbered = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}${index}`);

const walks = [
  { scan: ['SCAN'], add: (name) => ['SET', name, 1], remove: (name) => ['DEL', name] },
  { scan: ['SSCAN', 'k'], add: (name) => ['SADD', 'k', name], remove: (name) => ['SREM', 'k', name] },
  { scan: ['HSCAN', 'k'], add: (name) => ['HSET', 'k', name, 1], remove: (name) => ['HDEL', 'k', name] },
  { scan: ['ZSCAN', 'k'], add: (name) => ['ZADD', 'k', 1, name], remove: (name) => ['ZREM', 'k', name] },
];

describe.each(engines)('on $name', (engine) => {
  async function connect() {
    const gateway = await startGateway({ engine });
    return [await gateway.connect(), await gateway.connect()];
  }

  it('writes scores with as few digits as will do, and leaves members as they are', async () => {
    const [client] = await connect();
    const member = '0.10000000000000001';

    expect(await client.send('ZINCRBY', 'z', '0.1', member)).toBe('0.1');
    expect(
      await client.transact(
        ['ZMSCORE', 'z', member, 'none'],
        ['ZRANGE', 'z', 0, -1],
        ['ZRANGE', 'z', 0, -1, 'WITHSCORES'],
        ['ZSCAN', 'z', 0],
        ['ZADD', 'other', 'INCR', '-inf', member],
      ),
    ).toEqual([['0.1', null], [member], [member, '0.1'], ['0', [member, '0.1']], '-inf']);
    expect(await client.send('BZMPOP', 0, 1, 'z', 'MIN')).toEqual(['z', [[member, '0.1']]]);
  });

  it.each(walks)('$scan.0 meets everything that stays while other names come and go', async ({ scan, add, remove }) => {
    const [client] = await connect();
    const [staying, leaving, gone] = [numbered('stays', 600), numbered('leaves', 600), numbered('gone', 600)];
    await client.batch(staying.flatMap((name, index) => [name, leaving[index], gone[index]]).map(add));
    await client.batch(gone.map(remove));
    const seen = new Set();

    let pages = 0;
    for (let cursor = '0'; pages === 0 || cursor !== '0'; pages++) {
      const page = await client.send(...scan, cursor, 'COUNT', 20);
      cursor = page[0];
      for (const name of page[1]) seen.add(name);
      await client.batch([...leaving.splice(0, 15).map(remove), ...numbered(`new${pages}:`, 5).map(add)]);
    }

    expect(pages).toBeGreaterThan(10);
    expect(staying.filter((name) => !seen.has(name))).toEqual([]);
    expect(gone.filter((name) => seen.has(name))).toEqual([]);
  });

  it.each([
    ['SRANDMEMBER', (name) => ['SADD', 'k', name]],
    ['HRANDFIELD', (name) => ['HSET', 'k', name, 1]],
    ['ZRANDMEMBER', (name) => ['ZADD', 'k', 1, name]],
  ])('%s can pick any item, and repeats one only for a negative count', async (pick, add) => {
    const [client] = await connect();
    const names = numbered('n', 5);
    await client.batch(names.map(add));
    const results = async (...args) =>
      (await client.batch(Array(300).fill([pick, 'k', ...args]))).map(({ result }) => result);

    expect(new Set(await results())).toEqual(new Set(names));
    const triples = await results(3);
    expect(triples.map((triple) => new Set(triple).size)).toEqual(Array(300).fill(3));
    expect(new Set(triples.flat())).toEqual(new Set(names));
    const repeated = await client.send(pick, 'k', -300);
    expect([repeated.length, new Set(repeated)]).toEqual([300, new Set(names)]);
  });

  it('tells apart long members that differ only in their last byte', async () => {
    const [client] = await connect();
    const [a, b, c] = ['a', 'b', 'c'].map((last) => last.padStart(20_000, '.'));

    expect(await client.send('SADD', 'set', a, b, c, a)).toBe(3);
    expect(await client.send('SREM', 'set', a)).toBe(1);
    await client.send('ZADD', 'zset', 5, c);

    expect((await client.send('SMEMBERS', 'set')).sort()).toEqual([b, c]);
    expect(await client.send('ZUNION', 2, 'set', 'zset', 'WITHSCORES')).toEqual([b, '1', c, '6']);
    expect(await client.send('ZDIFF', 2, 'set', 'zset')).toEqual([b]);
  });

  it('deals out each member of a set once', async () => {
    const [client] = await connect();
    const cards = numbered('card', 10);
    await client.send('SADD', 'deck', ...cards);

    const dealt = [await client.send('SPOP', 'deck'), ...(await client.send('SPOP', 'deck', 4))];

    expect(dealt).toHaveLength(5);
    expect([...dealt, ...(await client.send('SMEMBERS', 'deck'))].sort()).toEqual(cards);
  });

  it('expires keys that nobody reads, wherever they were copied or renamed to', async () => {
    const [client] = await connect();

    await client.transact(
      ['SET', 'stays', 1, 'PX', 60],
      ['PERSIST', 'stays'],
      ['RPUSH', 'list', 'a'],
      ['PEXPIRE', 'list', 60],
      ['COPY', 'list', 'copy'],
      ['RENAME', 'list', 'renamed'],
      ['PSETEX', 'counter', 60, 1],
      ['INCR', 'counter'],
    );

    await expect.poll(() => client.send('DBSIZE')).toBe(1);
    expect(await client.send('RANDOMKEY')).toBe('stays');
  });

  it('gives stream entries rising ids by the clock', async () => {
    const [client] = await connect();
    const before = Date.now();

    const ids = (await client.batch(Array(50).fill(['XADD', 's', '*', 'f', 'v']))).map(({ result }) => result);

    expect(Number.parseInt(ids[0], 10)).toBeGreaterThanOrEqual(before);
    expect(Number.parseInt(ids[49], 10)).toBeLessThanOrEqual(Date.now());
    expect((await client.send('XRANGE', 's', '-', '+')).map(([id]) => id)).toEqual(ids);
  });

  it('trims a stream approximately in blocks of a hundred', async () => {
    const [client] = await connect();
    await client.batch(numbered('1-', 450).map((id) => ['XADD', 's', `1${id}`, 'f', 'v']));

    expect(await client.send('XTRIM', 's', 'MAXLEN', '~', 10, 'LIMIT', 150)).toBe(100);
    expect(await client.send('XTRIM', 's', 'MAXLEN', '~', 120)).toBe(200);
  });

  it('wakes a reader of $ with an entry that came after it asked', async () => {
    const [reader, writer] = await connect();
    await writer.send('XADD', 's', '1-1', 'age', 'old');
    let news = null;

    reader.send('XREAD', 'BLOCK', 0, 'STREAMS', 'other', 's', '$', '$').then((result) => (news = result));
    while (!news) await writer.send('XADD', 's', '*', 'age', 'new');

    expect(news).toEqual([['s', [[expect.any(String), ['age', 'new']]]]]);
  });

  it('passes an item along a chain of waiting moves', async () => {
    const gateway = await startGateway({ engine });
    const [first, second, producer] = [await gateway.connect(), await gateway.connect(), await gateway.connect()];
    const moves = [first.send('BLMOVE', 'a', 'b', 'LEFT', 'RIGHT', 0), second.send('BRPOPLPUSH', 'b', 'c', 0)];

    await producer.send('RPUSH', 'a', 'job');

    expect(await Promise.all(moves)).toEqual(['job', 'job']);
    expect(await producer.send('KEYS', '*')).toEqual(['c']);
  });

  it('answers null when a wait runs out', async () => {
    const [client] = await connect();

    const frames = await client.batch([
      ['XREAD', 'BLOCK', 10, 'STREAMS', 's', '$'],
      ['BLMOVE', 'a', 'b', 'LEFT', 'LEFT', 0.01],
      ['BZPOPMIN', 'z', 0.01],
      ['BLMPOP', 0.01, 1, 'a', 'LEFT'],
    ]);

    expect(frames.map(({ result }) => result)).toEqual([null, null, null, null]);
  });

  it('names the feature when it refuses a command that it does not have', async () => {
    const [client] = await connect();

    for (const [feature, names] of Object.entries(unsupportedCommands)) {
      const frames = await client.batch(names.map((name) => [name.toLowerCase(), 'k']));

      expect(frames.map(({ message }) => message)).toEqual(
        names.map((name) => `${name} is not available: Keywire does not support ${feature}`),
      );
    }
  });
});

describe('on the embedded engine', () => {
  const connect = async () => (await startGateway()).connect();

  const entry = [['1-1', ['f', 'v']]];

  it.each([
    ['BLPOP a b 0', 'RPUSH KEY x', ['a', 'x']],
    ['BZMPOP 0 2 a b MIN', 'ZADD KEY 1 x', ['a', [['x', '1']]]],
    [
      'XREAD BLOCK 0 STREAMS a b $ $',
      'XADD KEY 1-1 f v',
      [
        ['a', entry],
        ['b', entry],
      ],
    ],
  ])('runs %s afresh when it wakes, as Redis 7.2 does', async (line, fill, expected) => {
    const gateway = await startGateway();
    const woken = (await gateway.connect()).send(...line.split(' '));
    await expect.poll(() => gateway.command('INFO', 'clients')).toContain('blocked_clients:1');

    await gateway.transact(...['b', 'a'].map((key) => fill.replace('KEY', key).split(' ')));

    expect(await woken).toEqual(expected);
  });

  it('prints scores as Redis 7.2 does', async () => {
    const client = await connect();
    const scores = [
      '-inf',
      '-2.5e-7',
      '0.000001',
      '0.1',
      '1234.5678',
      '4611686018427387904',
      '1e+20',
      '1.5e+300',
      'inf',
    ];
    await client.send('ZADD', 'z', ...scores.flatMap((score) => [score, score]));

    expect(await client.send('ZMSCORE', 'z', ...scores)).toEqual(scores);
    expect(await client.send('ZREVRANK', 'z', '0.1', 'WITHSCORE')).toEqual([5, '0.1']);
  });

  it('adds decimals without the noise of doubles, and refuses what is not a finite number', async () => {
    const client = await connect();
    await client.send('MSET', 'price', '1000.1', 'word', 'ten', 'huge', '1e4932');

    expect(await client.send('INCRBYFLOAT', 'price', '0.2')).toBe('1000.3');
    await expect(client.send('INCRBYFLOAT', 'word', 1)).rejects.toThrow('not a valid float');
    await expect(client.send('INCRBYFLOAT', 'price', '1e999999999')).rejects.toThrow('not a valid float');
    await expect(client.send('INCRBYFLOAT', 'huge', '1e4932')).rejects.toThrow('NaN or Infinity');
  });

  it('refuses a small request that asks for a great deal, and changes nothing', async () => {
    const client = await connect();
    const many = (word) => Array(100).fill(word);
    const large = 'x'.repeat(500_000);
    await client.send('SETRANGE', 'full', 16 * 1024 * 1024 - 1, 'x');
    await client.send('HSET', 'hash', 'f', large);
    await client.send('SADD', 'set', large);
    await client.send('XADD', 'stream', '1', 'f', large);
    const requests = [
      ['SETRANGE', 'new', 500_000_000, 'x'],
      ['APPEND', 'full', 'x'],
      ['LCS', 'full', 'full'],
      ['MGET', ...many('full')],
      ['HMGET', 'hash', ...many('f')],
      ['SRANDMEMBER', 'set', '-9223372036854775807'],
      ['SRANDMEMBER', 'set', -100],
      ['HRANDFIELD', 'hash', -100, 'WITHVALUES'],
      ['ZUNIONSTORE', 'new', 100, ...many('set')],
      ['XREAD', 'STREAMS', ...many('stream'), ...many('0')],
    ];

    const frames = await client.batch(requests);

    expect(frames.map(({ code }) => code)).toEqual(requests.map(() => 'LIMIT'));
    expect(await client.send('EXISTS', 'new')).toBe(0);
    expect(await client.send('STRLEN', 'full')).toBe(16 * 1024 * 1024);
  });

  it('refuses to copy to another database', async () => {
    const client = await connect();

    await expect(client.send('COPY', 'a', 'b', 'DB', 1)).rejects.toThrow('databases other than 0');
  });
});
