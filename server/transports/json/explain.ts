import { argument, objectRequest, requestId } from '../../../shared/protocol/requests.ts';

const EXAMPLE = '{"id":1,"cmd":"GET","args":["key"]} or ["GET","key"]';

/** Says what to send in place of a value that is not a valid request. */
export function explain(item: unknown): string {
  if (typeof item !== 'object' || item === null) return `a request is an object or an array; send ${EXAMPLE}`;
  if (Array.isArray(item)) {
    if (typeof item[0] === 'string') return explainArguments(item.slice(1));
    return `${item.length === 0 ? 'the array is empty' : "an array starts with the command's name"}; send ${EXAMPLE}`;
  }
  const unknown = Object.keys(item).find((field) => !Object.hasOwn(objectRequest.shape, field));
  if (unknown !== undefined) return `unknown field "${unknown.slice(0, 64)}"; send only "id", "cmd" and "args"`;
  const { id = null, cmd, args = [] } = item as Record<string, unknown>;
  if (!requestId.safeParse(id).success) return '"id" must be a string, or a number up to 2^53';
  if (typeof cmd !== 'string') return `"cmd" must be the command's name; send ${EXAMPLE}`;
  return Array.isArray(args) ? explainArguments(args) : '"args" must be an array';
}

function explainArguments(args: unknown[]): string {
  const index = args.findIndex((arg) =>
    typeof arg === 'string' ? !arg.isWellFormed() : !argument.safeParse(arg).success,
  );
  return `argument ${index + 1} ${explainArgument(args[index])}`;
}

function explainArgument(arg: unknown): string {
  if (typeof arg === 'string') return 'holds half of a surrogate pair, which UTF-8 cannot; send whole characters';
  if (typeof arg === 'number') return 'is beyond 2^53, where JSON numbers lose digits; send it as a string';
  if (typeof arg === 'boolean' || arg === null) return `is ${arg}; send a string, such as "${arg}", or a number`;
  if (Object.hasOwn(arg as object, 'base64')) return 'must be exactly {"base64":"..."}, with padded base64 text';
  return 'is an object or an array; send JSON.stringify of it, or {"base64":"..."} for bytes';
}
