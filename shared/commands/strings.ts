import { type CommandTable, reads, writes } from './row.ts';

export const stringCommands = {
  GET: {
    syntax: 'key',
    summary: 'Returns the string at a key.',
    arity: 2,
    access: [reads()],
    reply: { nullable: 'text' },
  },
  SET: {
    syntax: 'key value [NX | XX] [GET] [EX seconds | PX ms | EXAT seconds | PXAT ms | KEEPTTL]',
    summary: 'Stores a string, replacing whatever the key held.',
    arity: -3,
    access: [writes(), { ...reads(), when: { from: 2, option: 'GET' } }],
    reply: { when: { from: 2, option: 'GET' }, use: { nullable: 'text' }, otherwise: { nullable: 'status' } },
    writes: 'grows',
  },
} as const satisfies CommandTable;
