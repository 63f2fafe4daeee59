import type { Bytes } from '../../bytes.ts';
import { MemberSet } from '../collections/member-set.ts';
import type { NamedItems } from '../collections/named-items.ts';
import { toAtLeast } from './numbers.ts';

// Which members a union, intersection or difference has, for plain and sorted sets alike.

/** `undefined` stands for a missing key. */
export type Operand = NamedItems<unknown> | undefined;

export type Operation = (operands: Operand[]) => Bytes[];

export const sizeOf = (operand: Operand): number => operand?.size ?? 0;

export const toCardinalityLimit = (text: Bytes): number => toAtLeast(0, text, "LIMIT can't be negative") || Infinity;

export const union: Operation = (operands) => {
  const members = new MemberSet();
  for (const operand of new Set(operands)) {
    for (const member of operand?.names() ?? []) members.add(member);
  }
  return [...members.names()];
};

export function intersection(operands: Operand[], limit = Infinity): Bytes[] {
  const [smallest, ...others] = [...new Set(operands)].sort((a, b) => sizeOf(a) - sizeOf(b));
  const members: Bytes[] = [];
  for (const member of smallest?.names() ?? []) {
    if (others.every((other) => other?.has(member)) && members.push(member) === limit) break;
  }
  return members;
}

export const difference: Operation = ([first, ...others]) => {
  const members = MemberSet.of(first?.names() ?? []);
  for (const other of new Set(others)) {
    if (!other) continue;
    // Walking the smaller side keeps many small operands as cheap as one large one.
    for (const member of [...(other.bytes < members.bytes ? other : members).names()]) {
      if (other.has(member)) members.delete(member);
    }
  }
  return [...members.names()];
};
