import type { Bytes } from '../../bytes.ts';
import { syntaxError } from '../../reply.ts';
import { MemberSet } from '../collections/member-set.ts';
import { precedes, type Scored, SortedSet } from '../collections/sorted-set.ts';
import { Table } from '../collections/table.ts';
import type { Handler } from '../handler.ts';
import type { Keyspace } from '../keyspace.ts';
import { checkRepeats } from './bounds.ts';
import { store } from './named-items.ts';
import { refusal, toDouble, toInteger } from './numbers.ts';
import { oneOf, readOptions } from './options.ts';
import {
  difference,
  intersection,
  type Operand,
  type Operation,
  sizeOf,
  toCardinalityLimit,
  union,
} from './set-algebra.ts';
import { listScored } from './sorted-set-ranges.ts';

/** Infinity minus infinity, and infinity times 0, count as 0. */
const aggregates = {
  SUM: (a: number, b: number): number => a + b || 0,
  MIN: (a: number, b: number): number => (Number.isNaN(b) ? a : Math.min(a, b)),
  MAX: (a: number, b: number): number => (Number.isNaN(b) ? a : Math.max(a, b)),
};

/** A plain set's members all score 1. */
const scoreIn = (operand: Operand, member: Bytes): number =>
  operand instanceof SortedSet ? (operand.get(member) as Scored).score : 1;

/** Reads `numkeys key [key ...]`. */
function readOperands(keyspace: Keyspace, [countText, ...rest]: Bytes[], command: string): Operand[] {
  const count = toInteger(countText);
  if (count < 1) throw refusal(`at least 1 input key is needed for '${command}' command`);
  if (count > rest.length) throw syntaxError();
  const keys = rest.slice(0, count);
  const operands = keys.map((key) => {
    const value = keyspace.value(key);
    return value instanceof MemberSet ? value : keyspace.read(key, SortedSet);
  });
  checkRepeats(keys, operands);
  return operands;
}

function combine(
  keyspace: Keyspace,
  args: Bytes[],
  operation: Operation,
  command: string,
  onWithScores?: () => unknown,
): Scored[] {
  const operands = readOperands(keyspace, args, command);
  const isWeighted = operation !== difference;
  let weights: number[] = [];
  let aggregate = aggregates.SUM;
  readOptions(args, 1 + operands.length, {
    WEIGHTS:
      isWeighted &&
      ((value) => (weights = operands.map(value).map((text) => toDouble(text, 'weight value is not a float')))),
    AGGREGATE: isWeighted && ((value) => (aggregate = aggregates[oneOf(['SUM', 'MIN', 'MAX'], value())])),
    WITHSCORES: onWithScores,
  });

  const isUnion = operation === union;
  const members = isUnion ? [] : operation(operands);
  const scores = new Table<number>();
  // Redis adds up from the smallest set to the largest, and the order shows in the rounding.
  const terms = (isWeighted ? operands : operands.slice(0, 1))
    .map((operand, index) => ({ operand, weight: weights[index] ?? 1 }))
    .sort((a, b) => sizeOf(a.operand) - sizeOf(b.operand));
  for (const { operand, weight } of terms) {
    for (const member of isUnion ? (operand?.names() ?? []) : members) {
      const score = weight * scoreIn(operand, member);
      const earlier = scores.get(member);
      scores.set(member, earlier === undefined ? score || 0 : aggregate(earlier, isUnion ? score || 0 : score));
    }
  }
  return Array.from(scores.snapshot(), ([member, score]) => ({ member, score })).sort((a, b) =>
    precedes(a, b) ? -1 : 1,
  );
}

export const readCombined =
  (operation: Operation, command: string): Handler =>
  (keyspace, args) => {
    let withScores = false;
    const items = combine(keyspace, args, operation, command, () => (withScores = true));
    return listScored(items, withScores);
  };

export const storeCombined =
  (operation: Operation, command: string): Handler =>
  (keyspace, [destination, ...args]) =>
    store(keyspace, destination, SortedSet.of(combine(keyspace, args, operation, command)));

export const countIntersection: Handler = (keyspace, args) => {
  const operands = readOperands(keyspace, args, 'zintercard');
  let limit = Infinity;
  readOptions(args, 1 + operands.length, { LIMIT: (value) => (limit = toCardinalityLimit(value())) });
  return intersection(operands, limit).length;
};
