import type { Summary } from '../../analysis/summary.ts';

/** The stylesheet has a colour for each. */
export type Tone = 'running' | 'waiting' | 'starting' | 'done' | 'failed';

const TONES: Record<Summary['phase'], Tone> = {
  Pending: 'starting',
  Admitted: 'starting',
  Materializing: 'starting',
  Running: 'running',
  Completed: 'done',
  Cancelled: 'done',
  Failed: 'failed',
};

export const stateOf = ({ phase, awaitsApproval }: Summary): { tone: Tone; label: string } =>
  awaitsApproval ? { tone: 'waiting', label: 'Needs approval' } : { tone: TONES[phase], label: phase };
