import { createContext, type ReactNode, useContext, useEffect, useSyncExternalStore } from 'react';
import type { Client, Identity, Status } from '../client/index.ts';

const ClientContext = createContext<Client | undefined>(undefined);

/** Gives the hooks their client, and opens a `lazy` one. Whoever made the client closes it. */
export function KeywireProvider({ client, children }: { client: Client; children?: ReactNode }): ReactNode {
  useEffect(() => client.open(), [client]);
  return <ClientContext.Provider value={client}>{children}</ClientContext.Provider>;
}

export function useKeywire(): Client {
  const client = useContext(ClientContext);
  if (!client) throw new Error('Keywire hooks need a <KeywireProvider client={…}> above them');
  return client;
}

export function useStatus(): Status {
  const client = useKeywire();
  return useSyncExternalStore(
    client.onStatus,
    () => client.status,
    () => 'connecting',
  );
}

/** Undefined until the client has been online. */
export function useIdentity(): Identity | undefined {
  const client = useKeywire();
  return useSyncExternalStore(
    client.onStatus,
    () => client.identity,
    () => undefined,
  );
}
