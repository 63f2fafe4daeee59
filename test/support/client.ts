import { connect } from 'keywire/client';
import { onTestFinished } from 'vitest';
import { WebSocket } from 'ws';
import { startProxy } from './proxy.ts';

/** An SDK client that lasts as long as the test. `sent` holds its frames, and `errors` what it reported. */
export function clientOf({ wsUrl }, options = {}) {
  const [sent, sockets, errors] = [[], [], []];
  class RecordedSocket extends WebSocket {
    constructor(url) {
      super(url);
      sockets.push(this);
    }
    send(text) {
      sent.push([JSON.parse(text)].flat());
      super.send(text);
    }
  }
  const kw = connect(wsUrl, { WebSocket: RecordedSocket, maxBackoffMs: 50, ...options });
  kw.onError((error) => errors.push(error));
  onTestFinished(() => kw.close());
  return Object.assign(kw, { sent, sockets, errors });
}

/** Resolves once the client has this status. */
export const reaches = (kw, status) =>
  new Promise((resolve) => (kw.status === status ? resolve() : kw.onStatus((now) => now === status && resolve())));

/** An online client behind a proxy. `goOffline()` cuts its link and keeps it down until `goOnline()`. */
export async function flakyClientOf(gateway, options) {
  const proxy = await startProxy(gateway.port);
  const kw = clientOf({ wsUrl: `ws://127.0.0.1:${proxy.port}/ws` }, options);
  await reaches(kw, 'online');
  const goOffline = () => {
    proxy.isRefusing = true;
    proxy.cut();
    return reaches(kw, 'offline');
  };
  const goOnline = () => {
    proxy.isRefusing = false;
    return reaches(kw, 'online');
  };
  return Object.assign(kw, { proxy, goOffline, goOnline });
}

/** The code that a call fails with. */
export const codeOf = (call) =>
  call.then(
    () => 'no error',
    (error) => error.code,
  );
