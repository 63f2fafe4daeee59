import type { Socket } from 'node:net';

/** How long a peer gets to take its last bytes when the gateway stops. */
const LINGER_MS = 500;

/** Waits for sockets that were told to close, and cuts off those that take too long. */
export async function linger(sockets: Socket[]): Promise<void> {
  const deadline = setTimeout(() => {
    for (const socket of sockets) socket.destroy();
  }, LINGER_MS);
  await Promise.all(sockets.map((socket) => socket.closed || new Promise((closed) => socket.once('close', closed))));
  clearTimeout(deadline);
}
