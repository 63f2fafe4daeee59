import { createHash, createPublicKey, createSecretKey, type KeyObject, timingSafeEqual } from 'node:crypto';
import { createRemoteJWKSet, errors, type JWTVerifyGetKey, type JWTVerifyOptions, jwtVerify } from 'jose';
import { type Bytes, toBuffer, toBytes } from '../engine/bytes.ts';
import { type Eventually, ReplyError } from '../engine/reply.ts';
import type { Clock, Logger } from '../environment.ts';
import { type Claims, Identity, isUsableText } from './identity.ts';

export const SECRET_ALGORITHM = 'HS256';
export const KEY_ALGORITHMS = [
  'RS256',
  'RS384',
  'RS512',
  'PS256',
  'PS384',
  'PS512',
  'ES256',
  'ES384',
  'ES512',
  'EdDSA',
  'Ed25519',
] as const;

/** How soon a token with an unknown key id may fetch the key set again. */
const JWKS_COOLDOWN_MS = 1000;

export interface CredentialOptions {
  readonly secret?: string;
  readonly apiKey?: string;
  readonly publicKey?: string;
  readonly jwksUrl?: string;
  readonly algorithms?: readonly string[];
  readonly issuer?: string;
  readonly audience?: string;
}

const digest = (bytes: Bytes): Buffer => createHash('sha256').update(toBuffer(bytes)).digest();

const wrongPass = (reason: string): ReplyError => new ReplyError('WRONGPASS', `invalid token or API key: ${reason}`);

/** Turns the API key or a JWT into an identity. */
export class Credentials {
  private readonly apiKeyDigest: Buffer | undefined;
  private readonly secret: KeyObject | undefined;
  private readonly publicKey: JWTVerifyGetKey | undefined;
  private readonly checks: JWTVerifyOptions;

  constructor(
    { secret, apiKey, publicKey, jwksUrl, algorithms, issuer, audience }: CredentialOptions,
    private readonly clock: Clock,
    private readonly log: Logger,
  ) {
    if (apiKey) this.apiKeyDigest = digest(toBytes(apiKey));
    if (secret) this.secret = createSecretKey(secret, 'utf8');
    if (jwksUrl) this.publicKey = this.remoteKeys(jwksUrl);
    if (publicKey) {
      const key = createPublicKey(publicKey);
      this.publicKey = () => key;
    }
    // Each algorithm is tied to its own kind of key, so a public key can never pass for a secret.
    const usable = [...(secret ? [SECRET_ALGORITHM] : []), ...(this.publicKey ? KEY_ALGORITHMS : [])];
    const pinned = usable.filter((algorithm) => algorithms?.includes(algorithm) ?? true);
    this.checks = { algorithms: pinned, issuer, audience, requiredClaims: ['sub', 'exp'] };
  }

  identify(credential: Bytes): Eventually<Identity | ReplyError> {
    // Digests have one length, so the comparison takes the same time whatever was sent.
    if (this.apiKeyDigest && timingSafeEqual(digest(credential), this.apiKeyDigest)) return Identity.operator;
    return this.verify(credential);
  }

  private async verify(token: Bytes): Promise<Identity | ReplyError> {
    try {
      const { payload } = await jwtVerify(token, this.keyFor, { ...this.checks, currentDate: new Date(this.clock()) });
      return isUsableText(payload.sub)
        ? Identity.user(payload as Claims)
        : wrongPass('"sub" must be a non-empty string');
    } catch (error) {
      if (error instanceof ReplyError) return error;
      if (error instanceof errors.JWTExpired) return wrongPass('the token has expired');
      // The library's other messages can quote the token, so only the kind of failure is passed on.
      if (error instanceof errors.JWTClaimValidationFailed)
        return wrongPass(`its "${error.claim}" is missing or wrong`);
      if (error instanceof errors.JOSEAlgNotAllowed) return wrongPass('its algorithm is not allowed');
      return wrongPass('it is malformed, or not signed with a known key');
    }
  }

  private readonly keyFor: JWTVerifyGetKey = (header, token) =>
    header.alg === SECRET_ALGORITHM ? (this.secret as KeyObject) : (this.publicKey as JWTVerifyGetKey)(header, token);

  private remoteKeys(url: string): JWTVerifyGetKey {
    const keys = createRemoteJWKSet(new URL(url), { cooldownDuration: JWKS_COOLDOWN_MS });
    return (header, token) =>
      keys(header, token).catch((error: Error) => {
        if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys) throw error;
        this.log.warn({ reason: error.message }, 'could not fetch the key set from jwksUrl');
        throw new ReplyError('UNAVAILABLE', 'the token could not be checked, because the key set is out of reach');
      });
  }
}
