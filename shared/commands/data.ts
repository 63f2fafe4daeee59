import { stringCommands } from './strings.ts';

/** The families that read and write keys. */
export const dataFamilies = {
  Strings: stringCommands,
} as const;

export const dataCommands = {
  ...stringCommands,
} as const;
