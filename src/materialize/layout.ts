/** Where things are in an agent's container. Authors of images rely on these. */
export const PATH = {
  token: '/var/run/remit/token',
  task: '/var/run/remit/task',
  context: '/var/run/remit/context',
  credentials: '/var/run/remit/credentials',
  skills: '/app/skills',
  cache: '/app/.cache',
  shared: '/shared',
  workspace: '/workspace',
} as const;

export const CONTAINER = 'agent';

/** In the agent's own Secret. */
export const PROXY_PASSWORD_KEY = 'proxy-password';

/** The user of Rossoctl's images. It must not be 1337, whose traffic bypasses AuthBridge. */
export const USER = 1001;

/**
 * Pod Security `restricted`. The user is stated, since `runAsNonRoot` alone refuses an image built for root, and it is
 * stated for each container, since AuthBridge injects one that must be root.
 */
export const RESTRICTED = {
  runAsNonRoot: true,
  runAsUser: USER,
  runAsGroup: USER,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ['ALL'] },
};
