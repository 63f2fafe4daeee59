import { isUtf8 } from 'node:buffer';
import { once } from 'node:events';
import { connect } from 'node:net';
import { onTestFinished } from 'vitest';
import { ReplyError } from '../../server/engine/reply.ts';

const toData = (buffer) => (isUtf8(buffer) ? buffer.toString() : { base64: buffer.toString('base64') });

const toBuffer = (arg) => (typeof arg === 'string' ? Buffer.from(arg) : Buffer.from(arg.base64, 'base64'));

const encode = (command) => [
  Buffer.from(`*${command.length}\r\n`),
  ...command.map(toBuffer).flatMap((arg) => [Buffer.from(`$${arg.length}\r\n`), arg, Buffer.from('\r\n')]),
];

/** Reads one RESP2 value in the form that Keywire's protocol gives it, or nothing if it is incomplete. */
function decode(buffer, start) {
  const lineEnd = buffer.indexOf('\r\n', start);
  if (lineEnd < 0) return undefined;
  const kind = String.fromCharCode(buffer[start]);
  const line = buffer.toString('utf8', start + 1, lineEnd);
  const number = Number(line);
  let end = lineEnd + 2;
  if (kind === '+') return { value: line, end };
  if (kind === ':') return { value: Number.isSafeInteger(number) ? number : line, end };
  if (kind === '-') {
    const { code, message } = ReplyError.parse(line);
    return { value: { type: 'error', code, message }, end };
  }
  if (number < 0) return { value: null, end };
  if (kind === '$') {
    return end + number + 2 > buffer.length
      ? undefined
      : { value: toData(buffer.subarray(end, end + number)), end: end + number + 2 };
  }
  const items = [];
  while (items.length < number) {
    const item = decode(buffer, end);
    if (!item) return undefined;
    items.push(item.value);
    end = item.end;
  }
  return { value: items, end };
}

/** A bare connection to a real Redis. A client library would reshape the replies that are to be compared. */
export async function connectToRedis(url) {
  const socket = connect({ host: '127.0.0.1', port: Number(new URL(url).port), noDelay: true });
  onTestFinished(() => socket.destroy());
  socket.on('error', () => {});
  await once(socket, 'connect');
  const values = [];
  let unread = Buffer.alloc(0);
  socket.on('data', (chunk) => {
    unread = Buffer.concat([unread, chunk]);
    for (let item = decode(unread, 0); item; item = decode(unread, 0)) {
      values.push(item.value);
      unread = unread.subarray(item.end);
    }
  });
  const connection = {
    write: (...commands) => socket.write(Buffer.concat(commands.flatMap(encode))),
    async next() {
      while (values.length === 0) await once(socket, 'data');
      return values.shift();
    },
    send(...command) {
      connection.write(command);
      return connection.next();
    },
  };
  return connection;
}
