import { execSync } from 'node:child_process';
import process from 'node:process';

// npm runs this when it packs the project or installs it from git, and also after installing a checkout's own
// dependencies. That last case gets only the command: the library's declarations take far longer.
const { npm_command: command, npm_config_local_prefix: project } = process.env;
const isOwnInstall = (command === 'ci' || command === 'install') && project === process.cwd();

execSync(`npm run --silent ${isOwnInstall ? 'bundle' : 'build'}`, { stdio: ['ignore', 2, 2] });
