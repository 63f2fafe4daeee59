import { createGateway } from '../gateway.ts';
import { readSettings } from './settings.ts';

/** Past this, a stop gives up waiting. Whatever was acknowledged is already stored. */
const STOP_DEADLINE_MS = 1800;

export async function serve(args: string[]): Promise<void> {
  const { options } = await readSettings(args, process.env, {});
  const gateway = createGateway(options);

  for (const signal of ['SIGTERM', 'SIGINT']) {
    process.on(signal, () => {
      gateway.app.log.info({ signal }, 'stopping');
      setTimeout(() => process.exit(), STOP_DEADLINE_MS).unref();
      void gateway.close().then(() => process.exit());
    });
  }

  const { url, respPort } = await gateway.listen();
  const mode = gateway.isSecured ? 'secured' : 'local';
  if (process.stdout.isTTY) console.log(`\n  Keywire is ready at ${url} in ${mode} mode\n`);
  else gateway.app.log.info({ mode, respPort }, `Keywire is ready at ${url}`);
}
