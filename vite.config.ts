import react from '@vitejs/plugin-react';
import { defineConfig } from 'vite';

export default defineConfig({
  root: 'web/app',
  // Relative, so that the pages work under any prefix that the plugin is mounted at.
  base: './',
  plugins: [react()],
  build: { outDir: '../../dist/app', emptyOutDir: true },
  logLevel: 'warn',
});
