import type { dataCommands } from '../../../../shared/commands/data.ts';
import type { Handlers } from '../handler.ts';
import { hashHandlers } from './hashes.ts';
import { keyHandlers } from './keys.ts';
import { listHandlers } from './lists.ts';
import { setHandlers } from './sets.ts';
import { sortedSetHandlers } from './sorted-sets.ts';
import { streamHandlers } from './streams.ts';
import { stringHandlers } from './strings.ts';

export const dataHandlers: Handlers<typeof dataCommands> = {
  ...stringHandlers,
  ...keyHandlers,
  ...hashHandlers,
  ...listHandlers,
  ...setHandlers,
  ...sortedSetHandlers,
  ...streamHandlers,
};
