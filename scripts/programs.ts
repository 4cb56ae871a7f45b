import { messageOf } from '../src/api/text.ts';
import { findPrograms, HELM, KUBERNETES } from '../src/dev/programs.ts';

// Installs the programs that the unit and cluster tests run, if they are missing.

try {
  await findPrograms(KUBERNETES, console.log);
  await findPrograms(HELM, console.log);
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
