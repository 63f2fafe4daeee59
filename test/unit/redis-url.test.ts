import { expect, it } from 'vitest';
import { parseRedisUrl } from '../../server/engine/redis/url.ts';

it('reads a server, with defaults for all but the host', () => {
  expect(parseRedisUrl('redis://cache')).toEqual({
    addresses: [{ host: 'cache', port: 6379 }],
    login: { username: '', password: '', database: 0 },
  });
  expect(parseRedisUrl('rediss://app:p%2Fa:s@s@[::1]:7000/12')).toEqual({
    addresses: [{ host: '::1', port: 7000 }],
    login: { username: 'app', password: 'p/a:s@s', database: 12, tls: {} },
  });
});

it("reads Sentinels, and keeps their login apart from the primary's", () => {
  expect(parseRedisUrl('redis+sentinel://app:one@a,b:5000/main/2?sentinelPassword=t+wo')).toEqual({
    addresses: [
      { host: 'a', port: 26379 },
      { host: 'b', port: 5000 },
    ],
    login: { username: 'app', password: 'one', database: 2 },
    sentinel: { primaryName: 'main', login: { username: '', password: 't+wo', database: 0 } },
  });
});

it.each([
  ['cache:6379?hunter2', 'write redis[s]://'],
  ['redis://app:1/hunter2@cache', 'percent-encode the password'],
  ['redis://app:1#hunter2@cache', 'percent-encode the password'],
  ['redis://app:1?hunter2@cache', 'the parameters are'],
  ['redis://:hunter2%@cache', 'percent sign'],
  ['redis://hunter2@cache', 'a colon before the password'],
  ['redis://:hunter2@cache:70000', 'host or port'],
  ['redis://:hunter2@a,b', 'several hosts'],
  ['redis://:hunter2@cache/main', 'database must be a number'],
  ['redis://:hunter2@cache?ca=ca.pem', 'for TLS'],
  ['rediss://:hunter2@cache?ca=missing.pem', 'ca file cannot be read (ENOENT)'],
  ['redis+sentinel://:hunter2@a,b', "name the Sentinels' primary"],
])('refuses %s without repeating the password', (url, advice) => {
  expect(() => parseRedisUrl(url)).toThrow(advice);
  expect(() => parseRedisUrl(url)).not.toThrow('hunter2');
});
