import { SignJWT } from 'jose';
import { SECRET_ALGORITHM } from './credentials.ts';
import type { Claims } from './identity.ts';

/** Makes a token that a gateway with this secret accepts. */
export function signToken(
  claims: Claims,
  { secret, ttlSeconds = 3600 }: { secret: string; ttlSeconds?: number },
): Promise<string> {
  const iat = Math.floor(Date.now() / 1000);
  return new SignJWT({ iat, exp: iat + ttlSeconds, ...claims })
    .setProtectedHeader({ alg: SECRET_ALGORITHM, typ: 'JWT' })
    .sign(Buffer.from(secret));
}
