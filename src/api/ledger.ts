import { z } from 'zod';
import { sha256 } from './digest.ts';
import { integer, object, opaque } from './fields.ts';
import type { KubeObject } from './resources.ts';

const time = z.iso.datetime();

export const LedgerSpec = object({
  namespace: z.string().describe("The parent's namespace."),
  parent: z.string().describe("The parent's agent name."),
  recent: z.array(time).describe('When each child of the last hour was counted.'),
  active: z.array(z.string()).describe('The uids of the children that are counted and have not ended.'),
  sessions: z
    .array(
      object({
        id: z.string().describe('The session, as in spec.parent.sessionRef.'),
        created: integer(0).describe('How many children it has had.'),
        state: opaque().describe('What onComplete wrote: session.state in CEL.'),
        lastUsed: time.describe('When a child last started or ended. An idle session expires.'),
      }),
    )
    .describe("The parent's sessions."),
}).describe("One parent's spawn counts and session state. Only the reconciler writes it.");

export type LedgerSpec = z.infer<typeof LedgerSpec>;

export interface Ledger extends KubeObject {
  spec: LedgerSpec;
}

/** Ledgers are cluster-scoped, which puts them beyond the reach of a namespace's admins. */
export const ledgerName = (namespace: string, parent: string): string =>
  `${namespace}.${sha256(parent).slice(0, 32)}`;
