import type { Stack } from './stack.ts';

// LuaBitOp, which works on signed 32-bit integers as JavaScript's operators do.

type BitFunction = (stack: Stack) => number;

/** Adding this drops the fraction the way LuaBitOp does: to the nearest integer, and a half to the even one. */
const ROUNDER = 2 ** 52 + 2 ** 51;

const bitsAt = (stack: Stack, index: number): number =>
  (stack.api.luaL_checknumber(stack.state, index) + ROUNDER - ROUNDER) | 0;

/** Takes as many arguments as `operation` names. */
const fixed =
  (operation: (bits: number, shift: number) => number): BitFunction =>
  (stack) => {
    stack.push(operation(bitsAt(stack, 1), operation.length > 1 ? bitsAt(stack, 2) : 0) | 0);
    return 1;
  };

const folding =
  (operation: (a: number, b: number) => number): BitFunction =>
  (stack) => {
    let bits = bitsAt(stack, 1);
    for (let index = 2; index <= stack.size; index++) bits = operation(bits, bitsAt(stack, index));
    stack.push(bits);
    return 1;
  };

export const bit: { readonly [name: string]: BitFunction } = {
  tobit: fixed((bits) => bits),
  bnot: fixed((bits) => ~bits),
  band: folding((a, b) => a & b),
  bor: folding((a, b) => a | b),
  bxor: folding((a, b) => a ^ b),
  lshift: fixed((bits, shift) => bits << shift),
  rshift: fixed((bits, shift) => bits >>> shift),
  arshift: fixed((bits, shift) => bits >> shift),
  rol: fixed((bits, shift) => (bits << shift) | (bits >>> -shift)),
  ror: fixed((bits, shift) => (bits >>> shift) | (bits << -shift)),
  bswap: fixed((bits) => (bits >>> 24) | ((bits >>> 8) & 0xff00) | ((bits & 0xff00) << 8) | (bits << 24)),

  tohex(stack) {
    const digits = (bitsAt(stack, 1) >>> 0).toString(16).padStart(8, '0');
    const count = stack.size > 1 ? bitsAt(stack, 2) : 8;
    const shown = digits.slice(Math.max(0, 8 - Math.abs(count)));
    stack.push(count < 0 ? shown.toUpperCase() : shown);
    return 1;
  },
};
