import type { CommandName } from './index.ts';

/** These can be much work though request and reply are small. Users run one at a time, and few in a transaction. */
// biome-ignore format: by family
export const costlyCommands: readonly CommandName[] = [
  'LCS', 'SETRANGE', 'COPY',
  'LREM', 'LINSERT', 'LPOS',
  'HSCAN', 'SSCAN', 'ZSCAN',
  'SUNION', 'SINTER', 'SDIFF', 'SINTERCARD', 'SUNIONSTORE', 'SINTERSTORE', 'SDIFFSTORE',
  'ZUNION', 'ZINTER', 'ZDIFF', 'ZINTERCARD', 'ZUNIONSTORE', 'ZINTERSTORE', 'ZDIFFSTORE', 'ZRANGESTORE',
];
