import { runLoad } from '../processes.ts';
import { RESP_PORT } from '../systems.ts';

const commands = ['SET', 'GET', 'INCR', 'LPUSH', 'HSET', 'ZADD'];

/** One figure for each command, from `redis-benchmark`. */
const redisBenchmark = (depth, requests) => ({
  unit: '/s',
  peers: ['redis'],
  async measure({ payload, scale, engine }) {
    const [tests, count] = engine === 'memory' ? [commands, requests] : [['SET'], requests * 2];
    const options = ['-p', RESP_PORT, '-c', 50 * scale, '-P', depth, '-d', payload, '-r', 10_000 * scale, '--csv'];
    const benchmark = (n) =>
      runLoad(['redis-benchmark', ...options, '-t', tests, '-n', Math.ceil(n / Math.max(1, payload / 1024))]);
    await benchmark(count / 4);
    const rows = (await benchmark(count)).trim().split('\n').slice(1);
    return Object.fromEntries(rows.map((row) => JSON.parse(`[${row}]`)).map(([name, rate]) => [name, Number(rate)]));
  },
});

export const respWorkloads = { resp: redisBenchmark(1, 80_000), 'resp-pipelined': redisBenchmark(32, 400_000) };
