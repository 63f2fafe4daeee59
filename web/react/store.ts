import { useSyncExternalStore } from 'react';
import { Signal, type Stop } from '../client/signal.ts';

/** State that changes outside React. Making one has no effects, so a render may make it and throw it away. */
export class Store<State extends object> {
  readonly initial: State;
  state: State;
  readonly #changes = new Signal();

  constructor(initial: State) {
    this.initial = this.state = initial;
  }

  readonly subscribe = (listener: () => void): Stop => this.#changes.on(listener);

  update(changes: Partial<State>): void {
    this.state = { ...this.state, ...changes };
    this.#changes.emit();
  }
}

export function useStore<State extends object>(store: Store<State>): State {
  return useSyncExternalStore(
    store.subscribe,
    () => store.state,
    () => store.initial,
  );
}
