import { fileURLToPath } from 'node:url';
import react from '@vitejs/plugin-react';
import { defineConfig } from 'vite';

const web = (path: string): string => fileURLToPath(new URL(`web/${path}`, import.meta.url));

export default defineConfig({
  root: web('app'),
  // Relative, so that the pages work under any prefix that the plugin is mounted at.
  base: './',
  plugins: [react()],
  resolve: { alias: { 'keywire/client': web('client/index.ts'), 'keywire/react': web('react/index.ts') } },
  build: {
    outDir: '../../dist/app',
    emptyOutDir: true,
    rolldownOptions: {
      input: ['index', 'chat', 'notifications'].map((page) => web(`app/${page}.html`)),
    },
  },
  logLevel: 'warn',
});
