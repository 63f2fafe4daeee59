/** Ends what the call that returned it began. Calling it again does nothing. */
export type Stop = () => void;

/** A listener that throws is reported as uncaught, but cannot keep a frame from the others. */
export function tellEach<Listener>(listeners: Set<Listener>, tell: (listener: Listener) => void): void {
  for (const listener of [...listeners]) {
    try {
      if (listeners.has(listener)) tell(listener);
    } catch (error) {
      queueMicrotask(() => {
        throw error;
      });
    }
  }
}

/** One kind of event. Listeners hear it in the order they were added. */
export class Signal<Value = void> extends Set<(value: Value) => void> {
  on(listener: (value: Value) => void): Stop {
    const own = (value: Value): void => listener(value);
    this.add(own);
    return () => void this.delete(own);
  }

  emit(value: Value): void {
    tellEach(this, (listener) => listener(value));
  }
}
