import type { Stack } from './stack.ts';

const CONVERSION = /%([-+ #0]{0,5}\d{0,2})(?:\.\d{0,2})?(.)/gs;

/** In WebAssembly `%d` holds 32 bits, too few for a time in milliseconds, so larger numbers go through `%.0f`. */
export function widenFormat(stack: Stack): void {
  stack.wrap('string.format', (caller, original) => {
    let index = 1;
    const template = caller.string(1);
    const widened = template.replace(CONVERSION, (whole, flags, conversion) => {
      if (conversion === '%' || ++index > caller.size || !'di'.includes(conversion)) return whole;
      const number = caller.number(index);
      if (Math.abs(number) < 2 ** 31) return whole;
      caller.replace(index, Math.trunc(number));
      return `%${flags}.0f`;
    });
    if (widened !== template) caller.replace(1, widened);
    return original();
  });
}
