import type { Bytes } from '../../engine/bytes.ts';
import { type Reply, ReplyError, Status } from '../../engine/reply.ts';
import { encodeResult, encodeText } from '../json/encode.ts';

/** `{"result":…}` or `{"error":"CODE message"}`. */
export function encodeAnswer(reply: Reply, asBase64: boolean): Bytes {
  if (reply instanceof ReplyError) return `{"error":${encodeText(`${reply.code} ${reply.message}`)}}`;
  // Upstash's client takes a bare "OK" as it is, and decodes every other string.
  const isPlain = !asBase64 || (reply instanceof Status && reply.text === 'OK');
  return `{"result":${encodeResult(isPlain ? reply : toBase64(reply))}}`;
}

function toBase64(reply: Reply): Reply {
  if (Array.isArray(reply)) return reply.map(toBase64);
  if (reply instanceof Status) return btoa(reply.text);
  return typeof reply === 'string' || typeof reply === 'bigint' ? btoa(String(reply)) : reply;
}
