import { type Condition, optionWord, type Shape } from './shapes.ts';

/** What a rule can allow, by the kind of name that it is about. */
export const permissions = {
  keys: ['read', 'write'],
  channels: ['subscribe', 'publish'],
  feeds: ['follow', 'post', 'moderate', 'presence', 'receipts'],
  scripts: ['call'],
} as const;

export type NameKind = keyof typeof permissions;
export type Permission = (typeof permissions)[NameKind][number];

/** Where names stand among the arguments. Index 0 is the first one after the command's name. */
export type Positions =
  | number
  /** A negative `last` counts from the end: -1 is the last argument. */
  | { readonly first: number; readonly last: number; readonly step?: number }
  /** The argument at this index says how many names follow it. */
  | { readonly countAt: number }
  /** The first half of what follows this word. */
  | { readonly halfAfter: string };

/** Names that a command is given, and what a user needs on each of them. */
export interface NameUse {
  readonly at: Positions;
  /** All of these. */
  readonly needs: readonly Permission[];
  /** Enough in place of `needs`. */
  readonly or?: Permission;
  readonly when?: Condition;
  /** The names are glob patterns, which a rule must spell out. */
  readonly patterns?: true;
}

export interface CommandRow {
  /** The arguments, as the playground and the reference show them. */
  readonly syntax: string;
  readonly summary: string;
  /** As in Redis: it counts the name too, and -n means n or more. */
  readonly arity: number;
  /** The arity of each subcommand, in the same terms. */
  readonly subcommands?: { readonly [name: string]: number };
  /**
   * Who may run it: `anyone`, even before `AUTH`; a `user`, which includes anonymous ones where a
   * rule admits them; only an `operator`; or a user whom the rules allow these names.
   */
  readonly access: 'anyone' | 'user' | 'operator' | readonly NameUse[];
  readonly reply: Shape;
  /** It can change data. One that `grows` it is refused when memory is full. */
  readonly writes?: 'grows' | 'shrinks';
  /** It can wait for data, so it runs alone on its connection. */
  readonly blocks?: true;
  /** It can cause pushes, of which the caller's own follow the reply. */
  readonly publishes?: true;
}

export type CommandTable = { readonly [name: string]: CommandRow };

export const allArguments = { first: 0, last: -1 } as const;

export const needs = (at: Positions, ...all: Permission[]): NameUse => ({ at, needs: all });
export const reads = (at: Positions = 0): NameUse => needs(at, 'read');
export const writes = (at: Positions = 0): NameUse => needs(at, 'write');
/** A write that returns stored data, or moves it where the caller might read it. */
export const readsAndWrites = (at: Positions = 0): NameUse => needs(at, 'read', 'write');

export function namesAt(at: Positions, args: readonly string[]): string[] {
  if (typeof at === 'number') return args.slice(at, at + 1);
  if ('countAt' in at) return args.slice(at.countAt + 1, at.countAt + 1 + Math.max(0, Number(args[at.countAt])));
  if ('halfAfter' in at) {
    const rest = args.slice(args.findIndex((arg) => optionWord(arg) === at.halfAfter) + 1);
    return rest.slice(0, Math.ceil(rest.length / 2));
  }
  const names = args.slice(at.first, at.last < 0 ? args.length + at.last + 1 : at.last + 1);
  const { step } = at;
  return step ? names.filter((_, index) => index % step === 0) : names;
}
