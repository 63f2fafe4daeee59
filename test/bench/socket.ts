import { once } from 'node:events';
import { WebSocket } from 'ws';

/** The least of a client. `send` resolves with the result, and rejects on an error frame. */
export async function openSocket(port, { onPush, query = '', localAddress } = {}) {
  const ws = new WebSocket(`ws://127.0.0.1:${port}/ws${query}`, { localAddress, perMessageDeflate: false });
  const waiting = [];
  ws.on('message', (text) => {
    for (const frame of [JSON.parse(text)].flat()) {
      if (frame.type === 'reply') waiting.shift().resolve(frame.result);
      else if (frame.type === 'error') waiting.shift().reject(new Error(`${frame.code} ${frame.message}`));
      else onPush?.(frame);
    }
  });
  ws.on('close', (code) => {
    for (const { reject } of waiting) reject(new Error(`closed with ${code}`));
  });
  await once(ws, 'open');
  ws.on('error', () => {});
  const send = (...command) =>
    new Promise((resolve, reject) => {
      waiting.push({ resolve, reject });
      ws.send(JSON.stringify(command));
    });
  return { ws, send };
}

export const times = (length, make) => Array.from({ length }, (_, index) => make(index));
