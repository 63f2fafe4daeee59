import type { Limits } from '../config/limits.ts';
import type { Hub } from '../delivery/hub.ts';
import type { Engine } from '../engine/engine.ts';
import type { Clock, Logger } from '../environment.ts';
import type { FeedOptions } from './options.ts';

export interface FeedServices {
  readonly engine: Engine;
  readonly hub: Hub;
  readonly limits: Limits;
  readonly clock: Clock;
  readonly log: Logger;
}

/** This gateway's feeds and presence. */
export class Feeds {
  constructor(
    readonly services: FeedServices,
    readonly options: FeedOptions,
  ) {}

  /** Ends a connection's follows and presence. */
  forget(_connection: unknown): void {}

  /** Called after every connection has closed, and before the engine does. */
  async close(): Promise<void> {}
}
