import { isUtf8 } from 'node:buffer';
import type { Push } from '../../delivery/push.ts';
import { type Bytes, toBuffer, toBytes, toText } from '../../engine/bytes.ts';
import { OK, type Reply, ReplyError, Status } from '../../engine/reply.ts';

// These write JSON as byte strings. Valid UTF-8 passes through untouched, so nothing is decoded.

const NEEDS_CARE = /[^ !#-[\]-~]/;
const NEEDS_ESCAPE = /[^ !#-[\]-\xff]/;
const NOT_ASCII = /[\x80-\xff]/;

/** Bytes that are not UTF-8 go as base64, since they would make a browser drop the socket. */
export function encodeBytes(bytes: Bytes): Bytes {
  if (!NEEDS_CARE.test(bytes)) return `"${bytes}"`;
  if (!NOT_ASCII.test(bytes)) return JSON.stringify(bytes);
  const buffer = toBuffer(bytes);
  if (!isUtf8(buffer)) return `{"base64":"${buffer.toString('base64')}"}`;
  // Searching takes a fifth of the time that `stringify` does.
  return NEEDS_ESCAPE.test(bytes) ? JSON.stringify(bytes) : `"${bytes}"`;
}

/** For a message, which stays a string even if it quotes part of a character. */
export const encodeText = (bytes: Bytes): Bytes =>
  JSON.stringify(NOT_ASCII.test(bytes) ? toBytes(toText(bytes)) : bytes);

export const encodeErrorFields = ({ code, message }: ReplyError): Bytes =>
  `"code":${encodeText(code)},"message":${encodeText(message)}`;

export function encodeResult(reply: Reply): Bytes {
  if (typeof reply === 'string') return encodeBytes(reply);
  if (reply === OK) return '"OK"';
  if (typeof reply === 'number' || reply === null) return `${reply}`;
  if (typeof reply === 'bigint') return `"${reply}"`;
  if (reply instanceof Status) return encodeBytes(reply.text);
  if (reply instanceof ReplyError) return `{"type":"error",${encodeErrorFields(reply)}}`;
  return `[${reply.map(encodeResult).join()}]`;
}

export function encodePush(frame: Push): Bytes {
  let fields = '';
  for (const name in frame) {
    const value: Reply | undefined = frame[name as keyof Push];
    if (value !== undefined) fields += `${fields && ','}"${name}":${encodeResult(value)}`;
  }
  return `{${fields}}`;
}
