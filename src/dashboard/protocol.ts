import { z } from 'zod';
import type { Detail, Line } from '../analysis/detail.ts';
import type { Summary } from '../analysis/summary.ts';
import type { ApprovalRequirement, Refusal } from '../api/decision.ts';
import { object } from '../api/fields.ts';
import { Verdict } from '../signing/approval.ts';

// What the page and its server say to each other.

export interface Setting {
  context: string;
  /** Null for all of them. */
  namespace: string | null;
  /** Where the playground puts a request that names no namespace. */
  defaultNamespace: string;
}

/** One line of `GET /api/updates`. The first holds every request. */
export interface Update {
  setting: Setting;
  problem: string | null;
  changed: Summary[];
  /** As they last were, so that the page can show a child that came and went between two updates. */
  deleted: Summary[];
}

export const Answer = object({ verdict: Verdict, reason: z.string().max(512).optional() });
export type Answer = z.infer<typeof Answer>;

export const Question = object({
  user: z.string().min(1).max(2048),
  groups: z.array(z.string().max(253)).max(64),
  /** YAML. The policies stand in for the cluster's of the same name. */
  request: z.string(),
  policies: z.string(),
});
export type Question = z.infer<typeof Question>;

export interface Trial extends Pick<Detail, 'namespace' | 'name' | 'workload'> {
  allowed: boolean;
  lines: Line[];
  refusals: Refusal[];
  warnings: string[];
  approvals: ApprovalRequirement[];
}
