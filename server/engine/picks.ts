/** A negative count repeats members, so nothing stored bounds the reply of `SRANDMEMBER` and its kin. */
export const MAX_REPEATED_PICKS = 100_000;

export const TOO_MANY_PICKS = `a negative count may ask for at most ${MAX_REPEATED_PICKS} picks`;
