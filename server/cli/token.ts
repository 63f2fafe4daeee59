import { signToken } from '../access/sign-token.ts';
import { resolveConfig } from '../config/config.ts';
import { readSettings } from './settings.ts';

const SECONDS_PER_UNIT = { s: 1, m: 60, h: 3600, d: 86_400 };

export async function token(args: string[]): Promise<void> {
  const { options, values } = await readSettings(args, process.env, {
    sub: { type: 'string' },
    claim: { type: 'string', multiple: true, default: [] },
    ttl: { type: 'string', default: '1h' },
  });
  if (!values.sub) throw new Error('name the user with --sub, as in: keywire token --sub alice');
  if (options.secret === undefined) throw new Error('set KEYWIRE_SECRET to the secret that the gateway uses');
  const { issuer, audience } = resolveConfig(options, { isPlugin: false });
  const claims = { iss: issuer, aud: audience, ...parseClaims(values.claim), sub: values.sub };
  console.log(await signToken(claims, { secret: options.secret, ttlSeconds: parseDuration(values.ttl) }));
}

/** A name that is given more than once makes an array. */
function parseClaims(pairs: string[]): Record<string, string | string[]> {
  const claims = new Map<string, string | string[]>();
  for (const pair of pairs) {
    const [, name, value] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
    if (!name) throw new Error(`--claim must be name=value, not "${pair}"`);
    if (['sub', 'exp', 'iat', 'nbf'].includes(name))
      throw new Error(`--claim cannot set "${name}"; use --sub and --ttl`);
    const earlier = claims.get(name);
    claims.set(name, earlier === undefined ? value : [earlier, value].flat());
  }
  return Object.fromEntries(claims);
}

function parseDuration(text: string): number {
  const [, amount, unit = 's'] = /^([1-9]\d*)([smhd])?$/.exec(text) ?? [];
  if (!amount) throw new Error(`--ttl must be like 90s, 15m, 1h or 7d, not "${text}"`);
  return Number(amount) * SECONDS_PER_UNIT[unit as keyof typeof SECONDS_PER_UNIT];
}
