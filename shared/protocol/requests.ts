import { z } from 'zod';

/** A larger integer has lost digits by the time JSON is parsed. */
const exactNumber = z
  .number()
  .min(-(2 ** 53 - 1))
  .max(2 ** 53 - 1);

export const argument = z.union([z.string(), exactNumber, z.strictObject({ base64: z.base64() })]);

export const requestId = z.union([exactNumber, z.string(), z.null()]);

export const objectRequest = z.strictObject({
  id: requestId.optional(),
  cmd: z.string(),
  args: z.array(argument).optional(),
});

export const arrayRequest = z.tuple([z.string()], argument);

export type Argument = z.infer<typeof argument>;
export type RequestFrame = z.infer<typeof objectRequest> | z.infer<typeof arrayRequest>;
