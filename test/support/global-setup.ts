import { execSync } from 'node:child_process';

/** Some tests run the built program and pages, so those must match the source. */
export default function build() {
  if (!process.env.SKIP_BUILD) execSync('npm run --silent build', { stdio: 'inherit' });
}
