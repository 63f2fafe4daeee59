import { expect } from 'vitest';
import { commandTable } from '../../shared/commands/index.ts';
import {
  comparable,
  differsInValkey,
  mayMissWakeUp,
  needsRedis72,
  publishesInScript,
  sorted,
  waitsOnSeveralKeys,
} from './comparable.ts';
import { RandomCommands } from './random-commands.ts';
import { connectToRedis } from './reference.ts';

const resultOf = ({ type, result, code, message }) => (type === 'error' ? { type, code, message } : result);

/** A RESP2 push as Keywire's protocol spells it. */
function toPush([type, ...rest]) {
  if (type === 'message') return { type, channel: rest[0], data: rest[1] };
  if (type === 'pmessage') return { type, pattern: rest[0], channel: rest[1], data: rest[2] };
  return { type, [type[0] === 'p' ? 'pattern' : 'channel']: rest[0], count: rest[1] };
}

/** Redis promises no order among the patterns that match one message, or the names that leave together. */
const comparablePushes = (pushes) => ({
  events: sorted(pushes.map(({ type, pattern, channel, data }) => [type, pattern, channel, data])),
  counts: pushes.map(({ count }) => count),
  messages: pushes.filter(({ type }) => type === 'message'),
});

/** Sends the same commands over pairs of connections, one to Keywire and one to Redis, and expects the same back. */
export class Comparison {
  #history = [];

  static async open(gateway, redisUrl, seed) {
    const pair = async () => {
      const redis = await connectToRedis(redisUrl);
      return { keywire: await gateway.connect(), redis, id: await redis.send('CLIENT', 'ID') };
    };
    const pairs = (count) => Promise.all(Array.from({ length: count }, pair));
    const observer = await connectToRedis(redisUrl);
    const info = await observer.send('INFO', 'server');
    return Object.assign(new Comparison(), {
      random: new RandomCommands(seed, Math.floor(Date.now() / 1000) * 1000),
      workers: await pairs(3),
      waiters: await pairs(3),
      listeners: await pairs(2),
      pair,
      observer,
      engineObserver: gateway.settings.redis && (await connectToRedis(gateway.settings.redis)),
      isRedis70: info.includes('redis_version:7.0'),
      wakesAlike: Boolean(gateway.settings.redis) || !info.includes('redis_version:7.0'),
      isValkey: info.includes('valkey_version'),
    });
  }

  async step() {
    const { random } = this;
    const worker = random.pick(this.workers);
    const command = worker.queue && random.chance(0.25) ? random.next('EXEC') : random.next();
    const [name] = command;
    if (this.isRedis70 && needsRedis72(command)) return;
    if (this.isValkey && differsInValkey(command, worker.queue)) return;
    if (this.engineObserver && publishesInScript(command)) return;
    const pending = [command, ...this.waiters.map(({ waiting }) => waiting ?? [''])];
    if (mayMissWakeUp([...pending, ...this.workers.flatMap(({ queue }) => queue ?? [])])) return;
    const waiter = this.waiters.find(({ waiting }) => !waiting);
    if (commandTable[name].reply === 'subscriptions') await this.#subscribe(random.pick(this.listeners), command);
    else if (!commandTable[name].blocks || worker.queue) await this.#run(worker, command);
    else if (waiter && (this.wakesAlike || !waitsOnSeveralKeys(command))) await this.#wait(waiter, command);
    await this.#compareServedWaiters();
    if (commandTable[name].publishes) for (const listener of this.listeners) await this.#comparePushes(listener);
  }

  async #run(worker, command) {
    const [name] = command;
    this.#note(worker, command);
    const [frame, expected] = await Promise.all([worker.keywire.request(...command), worker.redis.send(...command)]);
    const { queue } = worker;
    const settle = (reply) =>
      name === 'EXEC' && Array.isArray(reply)
        ? reply.map((item, index) => this.#comparable(item, queue[index]))
        : this.#comparable(reply, command);
    this.#expectSame(settle(resultOf(frame)), settle(expected));
    if (name === 'MULTI' && expected === 'OK') worker.queue = [];
    else if (name === 'EXEC' || (name === 'DISCARD' && expected === 'OK')) worker.queue = undefined;
    else if (expected === 'QUEUED') queue.push(command);
  }

  /** The answer to a PING sent along with a command shows that the command has arrived. */
  async #wait(waiter, command) {
    this.#note(waiter, command);
    const [name, ...args] = command;
    waiter.redis.write(['PING'], command);
    await Promise.all([
      waiter.redis.next(),
      waiter.keywire.sendRaw(JSON.stringify([['PING'], { id: 'wait', cmd: name, args }])),
    ]);
    waiter.waiting = command;
  }

  async #compareServedWaiters() {
    for (const waiter of this.waiters) {
      if (!waiter.waiting) continue;
      if ((await this.observer.send('CLIENT', 'LIST', 'ID', String(waiter.id))).includes('flags=b')) continue;
      const command = waiter.waiting;
      waiter.waiting = undefined;
      const expected = this.#comparable(await waiter.redis.next(), command);
      this.#note(waiter, ['(the answer to)', ...command, expected]);
      if (this.isRedis70 && command[0] === 'XREAD' && expected?.[0]?.[1]?.length === 0) {
        // Redis 7.0 wakes a reader for an entry that is already gone again. 7.2 and Keywire go on waiting.
        await waiter.keywire.close();
        Object.assign(waiter, await this.pair());
        continue;
      }
      const lastFrame = () => waiter.keywire.frames.at(-1);
      await expect.poll(() => lastFrame().id, { interval: 1, message: this.#story() }).toBe('wait');
      this.#expectSame(this.#comparable(resultOf(lastFrame()), command), expected);
    }
    // A gateway on Redis has a further hop to make before its client counts as waiting.
    const waiting = `blocked_clients:${this.waiters.filter(({ waiting }) => waiting).length}\r`;
    while (this.engineObserver && !(await this.engineObserver.send('INFO', 'clients')).includes(waiting));
  }

  async #subscribe(listener, command) {
    this.#note(listener, command);
    listener.redis.write(command);
    const count = await listener.keywire.send(...command);
    this.#expectSame(count, (await this.#comparePushes(listener)).at(-1).count);
  }

  async #comparePushes({ keywire, redis }) {
    const expected = [];
    for (let item = await redis.send('PING'); item !== 'PONG' && item[0] !== 'pong'; item = await redis.next()) {
      expected.push(toPush(item));
    }
    const pushes = (await keywire.takePushes()).filter(({ type }) => type !== 'heartbeat');
    this.#expectSame(comparablePushes(pushes), comparablePushes(expected));
    return expected;
  }

  #comparable(reply, command) {
    return comparable(reply, command, this.random.startMs, this.isRedis70);
  }

  #note({ id }, command) {
    this.#history = [...this.#history.slice(-11), `client ${id}: ${JSON.stringify(command)}`];
  }

  #expectSame(actual, expected) {
    expect(actual, this.#story()).toEqual(expected);
  }

  #story() {
    return `after\n${this.#history.join('\n')}\n`;
  }
}
