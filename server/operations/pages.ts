import { join } from 'node:path';
import fastifyStatic from '@fastify/static';
import type { FastifyInstance } from 'fastify';
import { PACKAGE_ROOT } from '../version.ts';

const root = join(PACKAGE_ROOT, 'dist/app');

/** Serves the playground and the two example apps. They hold no data; all of that comes over `/ws`. */
export async function servePages(app: FastifyInstance): Promise<void> {
  await app.register(fastifyStatic, { root, serve: false, decorateReply: !app.hasReplyDecorator('sendFile') });

  // The pages' links are relative, so under a prefix they need the closing slash.
  if (app.prefix)
    app.get('/', { prefixTrailingSlash: 'no-slash' }, (_request, reply) => reply.redirect(`${app.prefix}/`));
  app.get('/', { prefixTrailingSlash: 'slash' }, (_request, reply) => reply.sendFile('index.html', root));
  for (const page of ['chat', 'notifications'])
    app.get(`/${page}`, (_request, reply) => reply.sendFile(`${page}.html`, root));

  app.get<{ Params: { file: string } }>('/assets/:file', (request, reply) =>
    reply.sendFile(request.params.file, join(root, 'assets'), { immutable: true, maxAge: '1y' }),
  );
}
