import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';

/** One connection through the proxy. Directions are `up`, towards the server, and `down`. */
class Link {
  /** The first bytes that the client sent, to tell links apart by. */
  opening = '';

  constructor(client, server) {
    this.sources = { up: client, down: server };
    client.on('data', (chunk) => {
      if (this.opening.length < 4096) this.opening += chunk.toString('latin1', 0, 4096);
      server.write(chunk);
    });
    server.on('data', (chunk) => client.write(chunk));
    client.on('close', () => server.end());
    server.on('close', () => client.end());
    for (const socket of [client, server]) socket.setNoDelay().on('error', () => this.cut());
  }

  /** Holds back bytes, in one direction or both, and leaves the connection open. */
  stall(direction) {
    for (const each of direction ? [direction] : ['up', 'down']) this.sources[each].pause();
  }

  resume() {
    for (const socket of Object.values(this.sources)) socket.resume();
  }

  cut() {
    for (const socket of Object.values(this.sources)) socket.destroy();
  }
}

/** A loopback TCP proxy to a loopback port, whose links a test can stall and cut. */
export async function startProxy(targetPort) {
  const server = createServer((client) => {
    if (proxy.isRefusing) return client.destroy();
    const link = new Link(client, connect(proxy.targetPort, '127.0.0.1'));
    proxy.links.add(link);
    client.on('close', () => proxy.links.delete(link));
  });
  const onEachLink = (action) => (direction) => {
    for (const link of proxy.links) link[action](direction);
  };
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const proxy = {
    port: server.address().port,
    targetPort,
    isRefusing: false,
    links: new Set(),
    stall: onEachLink('stall'),
    resume: onEachLink('resume'),
    cut: onEachLink('cut'),
  };
  onTestFinished(() => {
    server.close();
    proxy.cut();
  });
  return proxy;
}
