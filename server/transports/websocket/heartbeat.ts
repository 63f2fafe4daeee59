import type { Push } from '../../delivery/push.ts';
import type { WebSocketClient } from './websocket-client.ts';

/** Small steps spread the work for many sockets over the whole interval. */
const TICKS_PER_INTERVAL = 25;

const HEARTBEAT: Push = { type: 'heartbeat' };

interface Pulse {
  /** Ticks since something was sent to it. */
  silent: number;
  /** Ticks since it showed any sign of life. */
  unheard: number;
  bytesRead: number;
}

/**
 * Keeps quiet sockets alive and finds dead ones, on one timer. After one interval a socket that was sent
 * nothing gets a heartbeat frame, and one that sent nothing gets a ping. After two, that one is dropped.
 */
export class Heartbeat {
  readonly pulses = new Map<WebSocketClient, Pulse>();
  private readonly timer: NodeJS.Timeout;

  constructor(intervalMs: number) {
    this.timer = setInterval(() => this.tick(), intervalMs / TICKS_PER_INTERVAL).unref();
  }

  add(client: WebSocketClient): void {
    this.pulses.set(client, { silent: 0, unheard: 0, bytesRead: 0 });
  }

  stop(): void {
    clearInterval(this.timer);
  }

  private tick(): void {
    for (const [client, pulse] of this.pulses) {
      const { outbox, socket, inbox, ws } = client;
      if (!client.isOpen) continue;
      pulse.silent = outbox.hasWritten ? 0 : pulse.silent + 1;
      outbox.hasWritten = false;
      if (pulse.silent === TICKS_PER_INTERVAL - 1) outbox.push(HEARTBEAT);

      // A socket that we have paused cannot be heard, so it gets the benefit of the doubt while it reads.
      const isAlive = socket.bytesRead !== pulse.bytesRead || (inbox.isPaused && !client.isCongested);
      pulse.bytesRead = socket.bytesRead;
      pulse.unheard = isAlive ? 0 : pulse.unheard + 1;
      if (pulse.unheard === TICKS_PER_INTERVAL) ws.ping();
      else if (pulse.unheard === 2 * TICKS_PER_INTERVAL) ws.terminate();
    }
  }
}
