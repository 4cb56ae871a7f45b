import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import process from 'node:process';

// npm runs this when it packs the project or installs it from git, and also after installing a checkout's own
// dependencies. That last case gets only the command: the library's declarations take far longer.
const { npm_command: command, npm_config_local_prefix: project } = process.env;
const isOwnInstall = (command === 'ci' || command === 'install') && project === process.cwd();

if (!existsSync('node_modules/esbuild')) {
  process.stderr.write(
    'Remit cannot be built, because npm has not installed its development dependencies.\n' +
      'In a checkout, run `npm ci`. For a global install from a git URL, which npm cannot build, run:\n' +
      '  npm install -g "./$(npm pack --silent GIT_URL)"\n',
  );
  process.exit(1);
}
execSync(`npm run --silent ${isOwnInstall ? 'bundle' : 'build'}`, { stdio: ['ignore', 2, 2] });
