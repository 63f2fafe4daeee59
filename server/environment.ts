import type { FastifyBaseLogger } from 'fastify';

/** The part of Fastify's logger that the layers below it use. Tokens and payloads never go in. */
export type Logger = Pick<FastifyBaseLogger, 'debug' | 'info' | 'warn' | 'error'>;

/** Milliseconds since the Unix epoch. */
export type Clock = () => number;
