import { feedCommands, presenceCommands } from '../../../shared/commands/feeds.ts';
import { ReplyError } from '../../engine/reply.ts';
import { type GatewayHandlers, planned } from '../handler.ts';

const refusing = <Table extends object>(table: Table): GatewayHandlers<Table> =>
  Object.fromEntries(
    Object.keys(table).map((name) => [name, planned(() => new ReplyError('ERR', 'feeds are not available'))]),
  ) as GatewayHandlers<Table>;

export const feedHandlers = refusing(feedCommands);
export const presenceHandlers = refusing(presenceCommands);
