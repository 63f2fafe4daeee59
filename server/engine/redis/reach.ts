import type { CommandName } from '../../../shared/commands/index.ts';
import type { Call } from '../engine.ts';

// A small request can name one large value many times, and Redis builds the whole reply before it sends any.

/** As many values as one connection can already have under way in separate commands. */
const MAX_SHARED_REACH = 256;

const PICKING: ReadonlySet<CommandName> = new Set(['SRANDMEMBER', 'HRANDFIELD', 'ZRANDMEMBER']);

export const repeatedPicksOf = (call: Call): number =>
  !call.step && PICKING.has(call.command.name) ? Math.max(0, -Number(call.args[1]) || 0) : 0;

/** About how many stored values the call can return, not counting the items of a collection. */
export const reachOf = (call: Call): number =>
  call.step || call.command.writes || call.command.publishes ? 0 : call.args.length + repeatedPicksOf(call);

/** Redis cuts a link whose replies pass its limit, so requests this wide keep off the one that everyone needs. */
export const isWide = (reach: number): boolean => reach > MAX_SHARED_REACH;
