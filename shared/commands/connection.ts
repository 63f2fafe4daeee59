import type { CommandTable } from './row.ts';

export const connectionCommands = {
  AUTH: {
    syntax: '[username] token',
    summary: 'Signs in with a token or the API key, or refreshes the token.',
    arity: -2,
    access: 'anyone',
    reply: 'status',
  },
  HELLO: {
    syntax: '[2 | 3 [AUTH username token] [SETNAME name]]',
    summary: 'Describes the server and picks the protocol version.',
    arity: -1,
    access: 'anyone',
    reply: { map: 'any' },
  },
  PING: {
    syntax: '[message]',
    summary: 'Answers PONG, or the message.',
    arity: -1,
    access: 'user',
    reply: 'text',
  },
  ECHO: {
    syntax: 'message',
    summary: 'Answers with the message.',
    arity: 2,
    access: 'user',
    reply: 'text',
  },
  RESET: {
    syntax: '',
    summary: 'Returns the connection to how it was when it opened.',
    arity: 1,
    access: 'anyone',
    reply: 'status',
  },
  QUIT: {
    syntax: '',
    summary: 'Closes the connection once earlier requests are answered.',
    arity: -1,
    access: 'anyone',
    reply: 'status',
  },
} as const satisfies CommandTable;
