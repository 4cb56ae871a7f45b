import { z } from 'zod';
import { ANNOTATION } from './names.ts';
import type { Metadata } from './resources.ts';

const Refused = z.array(z.string().max(512));

/** The capabilities and hosts that the gateway has refused a request's agent. */
export function refusedIn({ annotations }: Metadata): string[] {
  const text = annotations?.[ANNOTATION.refused];
  try {
    return text ? Refused.parse(JSON.parse(text)) : [];
  } catch {
    return [];
  }
}
