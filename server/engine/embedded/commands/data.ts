import type { dataCommands } from '../../../../shared/commands/data.ts';
import type { Handlers } from '../handler.ts';
import { stringHandlers } from './strings.ts';

export const dataHandlers: Handlers<typeof dataCommands> = {
  ...stringHandlers,
};
