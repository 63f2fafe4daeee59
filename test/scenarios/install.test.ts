import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { describe, expect, it, onTestFinished } from 'vitest';
import { devDependencies } from '../../package.json';
import { startChild } from '../support/child.ts';
import { clientsOf } from '../support/gateway.ts';
import { http } from '../support/http.ts';
import { scratchDirectory } from '../support/scratch.ts';

const root = fileURLToPath(new URL('../..', import.meta.url));

/** A user's shell, without what npm and vitest set for this run. */
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(npm_|NODE_ENV|VITEST)/.test(name)));

async function run(cwd, file, ...args) {
  const { stdout } = await promisify(execFile)(file, args, { cwd, env }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout.trim();
}

/** The project's files as they are now, with nothing built. */
function copyOfSource() {
  const copy = scratchDirectory();
  const leftOut = ['.git', 'node_modules', 'dist', 'keywire-data'];
  cpSync(root, copy, { recursive: true, filter: (path) => !leftOut.includes(relative(root, path)) });
  return copy;
}

const sources = {
  async 'a packed tarball'() {
    const copy = copyOfSource();
    symlinkSync(join(root, 'node_modules'), join(copy, 'node_modules'));
    return join(copy, (await run(copy, 'npm', 'pack', '--silent')).split('\n').at(-1));
  },
  async 'a git URL'() {
    const copy = copyOfSource();
    const git = (...args) => run(copy, 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args);
    await git('init');
    await git('add', '.');
    await git('commit', '--message', 'source');
    return `git+file://${copy}`;
  },
};

const project = {
  'package.json': '{ "private": true, "type": "module" }',
  'tsconfig.json': JSON.stringify({
    compilerOptions: {
      strict: true,
      module: 'nodenext',
      target: 'es2023',
      jsx: 'react-jsx',
      noEmit: true,
      types: ['node'],
    },
    include: ['src', 'types.ts'],
  }),
  'index.html': '<div id="root"></div><script type="module" src="/src/main.tsx"></script>',
  'src/main.tsx': `
    import { connect } from 'keywire/client';
    import { KeywireProvider, useStatus } from 'keywire/react';
    import { createRoot } from 'react-dom/client';

    const kw = connect('ws://127.0.0.1:8080/ws');
    export const count: Promise<number> = kw.llen('jobs');
    // @ts-expect-error A hash is an object.
    export const wrong: Promise<string> = kw.hgetall('user');
    const Status = () => <p>{useStatus()}</p>;
    createRoot(document.body).render(<KeywireProvider client={kw}><Status /></KeywireProvider>);`,
  'types.ts': `
    import Fastify from 'fastify';
    import { keywire } from 'keywire';

    export const receivers: Promise<number> = Fastify().register(keywire, { prefix: '/live' }).keywire.publish('a', 'b');
    // @ts-expect-error There is no such permission.
    Fastify().register(keywire, { rules: [{ keys: '*', allow: ['everything'] }] });`,
  'server.js': `
    import Fastify from 'fastify';
    import { keywire } from 'keywire';

    const app = await Fastify().register(keywire, { prefix: '/live', local: true, memory: true });
    const url = await app.listen({ host: '127.0.0.1', port: 0 });
    await app.keywire.command('EVAL', "redis.call('SET', 'from', 'the host')", 0);
    console.log('serving', url + '/live');`,
};

describe('installing into an empty folder', () => {
  it.each(Object.keys(sources))('works from %s', { timeout: 300_000 }, async (source) => {
    const folder = scratchDirectory();
    mkdirSync(join(folder, 'src'));
    for (const [name, content] of Object.entries(project)) writeFileSync(join(folder, name), content);
    const tools = ['vite', 'typescript', 'react', 'react-dom', '@types/react', '@types/react-dom', '@types/node'];
    const packages = [await sources[source](), 'fastify', ...tools.map((name) => `${name}@${devDependencies[name]}`)];
    await run(folder, 'npm', 'install', '--prefer-offline', '--no-audit', ...packages);

    const program = startChild('npx', ['keywire', '--port', 0], { cwd: folder, env, detached: true });
    onTestFinished(() => process.kill(-program.child.pid, 'SIGKILL'));
    const [, url] = await program.printed(/ready at (http:[^"]+)/);
    const [, script] = /src="\.\/(assets\/[^"]+)"/.exec((await http(url)).body);
    expect((await http(`${url}/${script}`)).status).toBe(200);
    expect(await (await clientsOf(url).connect()).send('SET', 'k', 'v')).toBe('OK');

    await run(folder, 'npx', 'tsc');
    await run(folder, 'npx', 'vite', 'build', '--sourcemap');
    const [map] = readdirSync(join(folder, 'dist/assets')).filter((name) => name.endsWith('.map'));
    const bundled = JSON.parse(readFileSync(join(folder, 'dist/assets', map), 'utf8')).sources;
    expect(bundled).toContainEqual(expect.stringContaining('keywire/dist/web/react/'));
    expect(
      bundled.filter((path) => !/keywire\/dist\/(web|shared)\/|\/(react|react-dom|scheduler|src)\//.test(path)),
    ).toEqual([]);

    const [, mounted] = await startChild(process.execPath, ['server.js'], { cwd: folder, env }).printed(
      /serving (\S+)\n/,
    );
    expect(await (await clientsOf(mounted).connect()).send('GET', 'from')).toBe('the host');
  });
});
