import { getHeapStatistics, queryObjects } from 'node:v8';
import { Connection } from '../../dist/server/connection/connection.js';
import { Watch } from '../../dist/server/engine/embedded/watches.js';
import { Watch as RedisWatch } from '../../dist/server/engine/redis/watch.js';
import { createGateway } from '../../dist/server/index.js';

// The gateway under soak, in a process of its own, which reports on itself when asked.
const gateway = createGateway(JSON.parse(process.argv[2]));
const Timeout = setTimeout(() => {}).constructor;
const live = (type) => queryObjects(type, { format: 'count' });
const megabytes = (bytes) => Math.round(bytes / 2 ** 20);

process.on('message', async (question) => {
  globalThis.gc();
  const memory = { heapMb: megabytes(getHeapStatistics().used_heap_size), rssMb: megabytes(process.memoryUsage.rss()) };
  if (question === 'memory') return process.send(memory);
  const held = { connections: live(Connection), watches: live(Watch) + live(RedisWatch), timers: live(Timeout) };
  const channels = (await gateway.command('PUBSUB', 'CHANNELS')).length;
  process.send({ ...memory, held: { ...held, channels, patterns: await gateway.command('PUBSUB', 'NUMPAT') } });
});
process.on('disconnect', () => gateway.close());
process.send(await gateway.listen());
