import { a2aV03Agent } from './a2a-v03.ts';
import { a2aV1Agent } from './a2a-v1.ts';
import { acpAgent } from './acp.ts';
import { behaviour } from './behaviour.ts';

// The entry point of the test agents' image. SPEAKS picks the agent.
const { SPEAKS = '', HOST, PORT } = process.env;
const create = { 'a2a-0.3': a2aV03Agent, 'a2a-1.0': a2aV1Agent, acp: acpAgent }[SPEAKS];
if (!create) throw new Error('Set SPEAKS to a2a-0.3, a2a-1.0 or acp.');
create(behaviour()).listen(Number(PORT), HOST);
process.on('SIGTERM', () => process.exit());
