import { CloseCode } from '../../shared/protocol/codes.ts';
import type { Identity } from '../access/identity.ts';
import { type Client, Request } from '../connection/client.ts';
import { Connection } from '../connection/connection.ts';
import type { Services } from '../connection/services.ts';
import { type Reply, ReplyError } from '../engine/reply.ts';

export interface ExchangeOptions {
  readonly address: string;
  readonly identity: Identity | undefined;
  readonly requests: Iterator<Request>;
  /** Their size on the wire. */
  readonly bytes?: number;
  /** Returns the reply's size on the wire. */
  reply(request: Request, reply: Reply): number;
}

/** A connection that lasts for one list of requests, as over HTTP or from the embedding app. */
export class Exchange implements Client {
  readonly defaultProtocol = 3;
  readonly pushes = undefined;
  readonly takesFeeds = false;
  readonly isCongested = false;
  readonly address: string;
  readonly connection: Connection;
  private finish: ((failure?: ReplyError) => void) | undefined;
  private isExhausted = false;

  constructor(
    services: Services,
    private readonly options: ExchangeOptions,
  ) {
    this.address = options.address;
    this.connection = new Connection(services, this);
  }

  /** Resolves with why it was refused or cut short, if it was. */
  run(): Promise<ReplyError | undefined> {
    return new Promise((resolve) => {
      const refusal = this.connection.open(this.options.identity);
      this.finish = (failure) => resolve(refusal ?? failure);
      this.connection.guard.pace.spendBytes(this.options.bytes ?? 0);
      if (refusal) this.connection.close(CloseCode.tryAgainLater, refusal.message);
      else this.connection.flow.resume();
    });
  }

  nextRequest(): Request | undefined {
    const { done, value } = this.options.requests.next();
    if (!done) return value.name.toUpperCase() === 'QUIT' ? outOfPlace(value, 'without a socket') : value;
    this.isExhausted = true;
    this.connection.flow.quit();
    return undefined;
  }

  reply(request: Request, reply: Reply): number {
    return this.options.reply(request, reply);
  }

  close(_code: CloseCode, reason: string): void {
    const isComplete = this.isExhausted && this.connection.responses.pending === 0;
    this.finish?.(
      isComplete ? undefined : new ReplyError('UNCERTAIN', `the request was cut short: ${reason || 'its client left'}`),
    );
  }
}

const outOfPlace = ({ name }: Request, where: string): Request =>
  Request.refused(new ReplyError('ERR', `${name} has no place ${where}`));

export function* asTransaction(requests: Iterable<Request>): Generator<Request> {
  yield new Request(null, 'MULTI', []);
  for (const request of requests) {
    // These would end the transaction early, and let the rest run outside it.
    yield /^(exec|discard|reset)$/i.test(request.name) ? outOfPlace(request, 'in this transaction') : request;
  }
  yield new Request(null, 'EXEC', []);
}
