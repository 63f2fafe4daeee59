import { useEffect, useRef } from 'react';

/** Lets a subscription call the newest callback without being made again for each render. */
export function useLatest<Value>(value: Value): { readonly current: Value } {
  const latest = useRef(value);
  useEffect(() => {
    latest.current = value;
  });
  return latest;
}
