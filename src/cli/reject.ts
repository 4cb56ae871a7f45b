import type { Command } from 'commander';
import { defineVerdict } from './verdict.ts';

export const define = (command: Command): void => defineVerdict(command, 'reject');
