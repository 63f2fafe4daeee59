import type { CommandName } from '../../../shared/commands/index.ts';
import type { Bytes } from '../bytes.ts';
import { type Call, type CommandCall, callOf } from '../engine.ts';
import { MAX_PATTERN_BYTES, patternRefusal } from '../glob.ts';
import { MAX_REPEATED_PICKS, TOO_MANY_PICKS } from '../picks.ts';
import { ReplyError, syntaxError } from '../reply.ts';
import { repeatedPicksOf } from './reach.ts';

// Redis accepts some arguments that Keywire's contract does not. These stop them, as the embedded engine does.

type Screen = (call: CommandCall) => CommandCall | ReplyError | undefined;

const screenPicks: Screen = (call) =>
  repeatedPicksOf(call) > MAX_REPEATED_PICKS ? new ReplyError('LIMIT', TOO_MANY_PICKS) : undefined;

/** Redis tries what follows a `*` at every byte of every name. Past this length, that is worth bounding. */
const PLAIN_TAIL_BYTES = 16;

/** `COUNT` is only a hint, so a costly pattern can be given short pages that leave Redis free for others. */
const screenScan: Screen = ({ command, args }) => {
  const options = args.slice(2);
  const refusal = options.map(patternRefusal).find(Boolean);
  const tailBytes = options.reduce((most, arg) => Math.max(most, arg.replace(/^[^*]*/, '').length), 0);
  if (refusal || tailBytes <= PLAIN_TAIL_BYTES) return refusal;
  return { command, args: [...args, 'COUNT', String(Math.floor(MAX_PATTERN_BYTES / tailBytes))] };
};

/** Database 0 is the one that the URL names. The server's others may belong to other programs. */
const screenCopy: Screen = ({ command, args }) => {
  const kept = args.slice(0, 2);
  for (let at = 2; at < args.length; at++) {
    const option = args[at].toUpperCase();
    if (option === 'REPLACE') kept.push(option);
    else if (option !== 'DB' || ++at === args.length) return syntaxError();
    else if (args[at] !== '0') return otherDatabase(args[at]);
  }
  return { command, args: kept };
};

const otherDatabase = (index: Bytes): ReplyError =>
  new ReplyError(
    'ERR',
    /^-?[1-9]\d{0,17}$/.test(index)
      ? 'DB index is out of range: Keywire does not support databases other than 0'
      : 'value is not an integer or out of range',
  );

const screens: { readonly [name in CommandName]?: Screen } = {
  SRANDMEMBER: screenPicks,
  HRANDFIELD: screenPicks,
  ZRANDMEMBER: screenPicks,
  SSCAN: screenScan,
  HSCAN: screenScan,
  ZSCAN: screenScan,
  COPY: screenCopy,
  FLUSHALL: ({ args }) => ({ ...callOf('FLUSHDB'), args }),
};

/** The call to send. A refusal fails in Redis, so that inside a transaction the error stands in its command's place. */
export function screened(call: Call): Call {
  const outcome = call.step ? undefined : screens[call.command.name]?.(call);
  if (!(outcome instanceof ReplyError)) return outcome ?? call;
  return callOf('EVAL', 'return redis.error_reply(ARGV[1])', '0', `${outcome.code} ${outcome.message}`);
}
