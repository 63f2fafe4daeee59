import type { CommandName } from './index.ts';

/** Commands that can be much work though request and reply are small. A user's transaction may hold only a few. */
// biome-ignore format: by family
export const costlyCommands: readonly CommandName[] = [
  'LCS', 'SETRANGE', 'COPY',
  'LREM', 'LINSERT', 'LPOS',
  'HSCAN', 'SSCAN', 'ZSCAN',
  'SUNION', 'SINTER', 'SDIFF', 'SINTERCARD', 'SUNIONSTORE', 'SINTERSTORE', 'SDIFFSTORE',
  'ZUNION', 'ZINTER', 'ZDIFF', 'ZINTERCARD', 'ZUNIONSTORE', 'ZINTERSTORE', 'ZDIFFSTORE', 'ZRANGESTORE',
];
