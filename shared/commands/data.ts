import { hashCommands } from './hashes.ts';
import { keyCommands } from './keys.ts';
import { listCommands } from './lists.ts';
import { setCommands } from './sets.ts';
import { sortedSetCommands } from './sorted-sets.ts';
import { streamCommands } from './streams.ts';
import { stringCommands } from './strings.ts';

/** The families that read and write keys. */
export const dataFamilies = {
  Strings: stringCommands,
  Keys: keyCommands,
  Hashes: hashCommands,
  Lists: listCommands,
  Sets: setCommands,
  'Sorted sets': sortedSetCommands,
  Streams: streamCommands,
} as const;

export const dataCommands = {
  ...stringCommands,
  ...keyCommands,
  ...hashCommands,
  ...listCommands,
  ...setCommands,
  ...sortedSetCommands,
  ...streamCommands,
} as const;
