import { isUtf8 } from 'node:buffer';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { Request } from '../../connection/client.ts';
import type { Services } from '../../connection/services.ts';
import { type Bytes, toBuffer } from '../../engine/bytes.ts';
import { type Reply, ReplyError } from '../../engine/reply.ts';
import type { Door } from '../door.ts';
import { Exchange } from '../exchange.ts';
import { JsonRequests, protocolError } from '../json/decode.ts';
import { encodeAnswer } from './answers.ts';

type Mode = 'single' | 'pipeline' | 'transaction';

const paths: Record<Mode, string> = { single: '/api', pipeline: '/api/pipeline', transaction: '/api/multi-exec' };

const statusByCode = new Map([
  ['NOAUTH', 401],
  ['WRONGPASS', 401],
  ['NOPERM', 403],
  ['UNAVAILABLE', 503],
  ['UNCERTAIN', 503],
]);

/** A response is built whole, so unlike a socket's replies it cannot be paced by its reader. */
const MAX_OPERATOR_RESPONSE_BYTES = 256 * 1024 * 1024;

/** Serves commands over HTTP, in Upstash's REST format. */
export async function serveHttp(
  app: FastifyInstance,
  { services, door }: { services: Services; door: Door },
): Promise<void> {
  // `curl -d` labels JSON as a form, so the label is ignored. The Origin check is what keeps out other sites' forms.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));
  app.addHook('onRequest', async (request) => door.requireOwnOrigin(request));

  for (const [mode, path] of Object.entries(paths) as [Mode, string][]) {
    app.post<{ Body: Buffer | undefined }>(
      path,
      { bodyLimit: services.limits.maxFrameBytes },
      async (request, reply) => {
        const outcome = await answer(mode, request, reply);
        const isFailure = outcome instanceof ReplyError;
        if (isFailure) reply.code(statusByCode.get(outcome.code) ?? 400);
        return reply
          .type('application/json; charset=utf-8')
          .send(toBuffer(isFailure ? encodeAnswer(outcome, false) : outcome));
      },
    );
  }

  async function answer(
    mode: Mode,
    request: FastifyRequest<{ Body?: Buffer }>,
    reply: FastifyReply,
  ): Promise<Bytes | ReplyError> {
    const { access, limits } = services;
    const identity = await door.caller(request);
    if (identity instanceof ReplyError) return identity;
    if (!identity && access.isSecured && !access.rules.admitAnonymous) {
      return new ReplyError('NOAUTH', 'send "Authorization: Bearer" with a token or the API key');
    }
    const requests = parseBody(mode, request.body ?? Buffer.alloc(0), limits.maxBatchRequests);
    if (requests instanceof ReplyError) return requests;

    const asBase64 = request.headers['upstash-encoding'] === 'base64';
    const answers: Bytes[] = [];
    let room = identity?.isOperator || !access.isSecured ? MAX_OPERATOR_RESPONSE_BYTES : limits.maxReplyBytes;
    let failure: ReplyError | undefined;
    const record = (result: Reply): number => {
      const { length } = answers[answers.push(encodeAnswer(result, asBase64)) - 1];
      room -= length;
      return length;
    };
    const exchange = new Exchange(services, {
      address: request.ip,
      identity,
      nextRequest() {
        const { value } = requests.next();
        if (!value || room > 0) return value;
        return new Request(
          null,
          value.name,
          [],
          0,
          new ReplyError('LIMIT', 'the response is full; the command did not run'),
        );
      },
      reply({ queued }, result) {
        if (mode !== 'pipeline' && result instanceof ReplyError) failure ??= result;
        if (mode !== 'transaction') return record(result);
        return queued && Array.isArray(result) ? result.reduce<number>((bytes, each) => bytes + record(each), 0) : 0;
      },
    });
    reply.raw.once('close', () => exchange.connection.end());
    return (await exchange.finished) ?? failure ?? (mode === 'single' ? answers[0] : `[${answers.join()}]`);
  }
}

function parseBody(mode: Mode, body: Buffer, maxRequests: number): Iterator<Request, undefined> | ReplyError {
  if (!isUtf8(body)) return protocolError('the body must be JSON in UTF-8');
  const json = new JsonRequests(body.toString('latin1').replace(/^\xef\xbb\xbf/, ''));
  if (json.flaw) return json.flaw;
  const commands = mode === 'single' ? [json.value] : json.value;
  if (!Array.isArray(commands) || commands.length === 0 || !commands.every(Array.isArray)) {
    return protocolError(
      `the body must be ${mode === 'single' ? '["GET","key"]' : '[["SET","key","1"],["GET","key"]]'} or the like`,
    );
  }
  // Upstash's client sends booleans as they are.
  const spelled = commands.map((command) => command.map((arg) => (typeof arg === 'boolean' ? String(arg) : arg)));
  json.select(spelled, maxRequests);
  return json.flaw ?? requestsOf(mode, json);
}

function* requestsOf(mode: Mode, json: JsonRequests): Generator<Request, undefined> {
  if (mode === 'transaction') yield new Request(null, 'MULTI', [], 0);
  for (let request = json.take(); request; request = json.take()) {
    // These would end the transaction early, and let the rest run outside it.
    const escapes = mode === 'transaction' && /^(exec|discard|reset|quit)$/i.test(request.name);
    yield escapes
      ? new Request(null, '', [], 0, protocolError(`${request.name} has no place in /api/multi-exec`))
      : request;
  }
  if (mode === 'transaction') yield new Request(null, 'EXEC', [], 0);
}
