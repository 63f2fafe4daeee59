import { once } from 'node:events';
import { connect } from 'node:net';
import { onTestFinished } from 'vitest';

export const resp = (...words) =>
  `*${words.length}\r\n${words.map((word) => `$${`${word}`.length}\r\n${word}\r\n`).join('')}`;

/** Writes bytes to a RESP port, half-closes, and resolves with every byte that comes back. */
export async function converse(port, bytes, { halfClose = true } = {}) {
  const socket = connect(port, '127.0.0.1').setEncoding('latin1');
  onTestFinished(() => socket.destroy());
  let received = '';
  socket.on('data', (text) => {
    received += text;
  });
  socket[halfClose ? 'end' : 'write'](bytes, 'latin1');
  await once(socket, 'close');
  return received;
}
