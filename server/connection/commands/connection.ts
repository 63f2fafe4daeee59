import type { connectionCommands } from '../../../shared/commands/connection.ts';
import { CloseCode } from '../../../shared/protocol/codes.ts';
import type { Bytes } from '../../engine/bytes.ts';
import {
  type Answer,
  andThen,
  arityError,
  OK,
  type Reply,
  ReplyError,
  Status,
  syntaxError,
} from '../../engine/reply.ts';
import { REDIS_VERSION, VERSION } from '../../version.ts';
import type { Connection } from '../connection.ts';
import { control, type GatewayHandlers, local, planned, solo } from '../handler.ts';

const PONG = new Status('PONG');

export const connectionHandlers = {
  // Redis clients send a user name before the password. The token alone says who it is.
  AUTH: solo((connection, args) => (args.length > 2 ? syntaxError() : signIn(connection, args[args.length - 1]))),

  HELLO: solo((connection, args) => {
    const { protocol, credential, name } = parseHello(args);
    return andThen(credential === undefined ? OK : signIn(connection, credential), (reply) => {
      if (reply !== OK) return reply;
      if (protocol) connection.useProtocol(protocol);
      if (name !== undefined) connection.name = name;
      return describe(connection);
    });
  }),

  PING: planned(({ protocol, subscriptions }, args) => {
    if (args.length > 1) throw arityError('ping');
    const reply = protocol === 2 && subscriptions.count > 0 ? ['pong', args[0] ?? ''] : (args[0] ?? PONG);
    return { finish: () => reply };
  }),

  ECHO: local((_connection, [message]) => message),

  RESET: control((connection) =>
    connection.flow.alone(() => {
      connection.forget();
      connection.name = null;
      connection.useProtocol(connection.client.defaultProtocol);
      const refusal = connection.guard.reset();
      if (refusal) connection.close(CloseCode.tryAgainLater, refusal.message);
      return new Status('RESET');
    }),
  ),

  QUIT: control((connection) => {
    connection.flow.quit();
    return OK;
  }),
} satisfies GatewayHandlers<typeof connectionCommands>;

function signIn(connection: Connection, credential: Bytes): Answer {
  const { access, feeds } = connection.services;
  return connection.flow.after(access.identify(credential), (identity) => {
    if (identity instanceof ReplyError) return identity;
    const signedIn = (): Answer => andThen(feeds.identify(connection), () => OK);
    return andThen(connection.guard.signIn(identity), (refusal) => refusal ?? signedIn());
  });
}

export function clientName(name: Bytes): Bytes | null {
  if (/^[!-~]{0,256}$/.test(name)) return name || null;
  throw new ReplyError('ERR', 'Client names cannot contain spaces, newlines or special characters.');
}

function parseHello([version, ...options]: Bytes[]): { protocol?: 2 | 3; credential?: Bytes; name?: Bytes | null } {
  if (version === undefined) return {};
  if (!/^-?\d+$/.test(version)) throw new ReplyError('ERR', 'Protocol version is not an integer or out of range');
  if (version !== '2' && version !== '3') throw new ReplyError('NOPROTO', 'unsupported protocol version');
  const hello: ReturnType<typeof parseHello> = { protocol: version === '2' ? 2 : 3 };
  for (let at = 0; at < options.length; at++) {
    const option = options[at].toUpperCase();
    if (option === 'AUTH' && at + 2 < options.length) {
      at += 2;
      hello.credential = options[at];
    } else if (option === 'SETNAME' && at + 1 < options.length) {
      hello.name = clientName(options[++at]);
    } else {
      throw new ReplyError('ERR', `Syntax error in HELLO option '${options[at].slice(0, 128)}'`);
    }
  }
  return hello;
}

function describe({ id, protocol, guard: { identity }, services }: Connection): Reply {
  return Object.entries<Reply>({
    server: 'keywire',
    version: REDIS_VERSION,
    proto: protocol,
    id,
    mode: 'standalone',
    role: 'master',
    modules: [],
    keywire: VERSION,
    access: services.access.isSecured ? 'secured' : 'local',
    user: identity.user,
    operator: Number(identity.isOperator),
  }).flat();
}
