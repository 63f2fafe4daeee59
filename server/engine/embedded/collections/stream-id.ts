import type { Bytes } from '../../bytes.ts';
import { ReplyError } from '../../reply.ts';

/** `ms-sequence` as one 128-bit number, so that ids compare and count like integers. */
export type StreamId = bigint;

export const MAX_SEQUENCE = 2n ** 64n - 1n;
export const MAX_ID: StreamId = 2n ** 128n - 1n;

export const firstIdAt = (ms: bigint): StreamId => ms << 64n;

export const formatId = (id: StreamId): Bytes => `${id >> 64n}-${id & MAX_SEQUENCE}`;

const MAX_ID_BYTES = 127;

export function toId(text: Bytes, defaultSequence = 0n): StreamId {
  const parts = text.length <= MAX_ID_BYTES && /^\+?(\d+)(?:-\+?(\d+))?$/.exec(text);
  if (parts) {
    const ms = BigInt(parts[1]);
    const sequence = BigInt(parts[2] ?? defaultSequence);
    if (ms <= MAX_SEQUENCE && sequence <= MAX_SEQUENCE) return firstIdAt(ms) + sequence;
  }
  throw new ReplyError('ERR', 'Invalid stream ID specified as stream command argument');
}
