import { storedBytes } from '../api/text.ts';
import { ApiError } from '../kube/client.ts';

/** etcd takes 1.5 MiB. The rest is left for what status gains later, and for the API server's own fields. */
const MAX_REQUEST_BYTES = 1280 * 1024;

/** How much more a request with these parts can hold. */
export const roomBeside = (...parts: unknown[]): number => MAX_REQUEST_BYTES - storedBytes(parts);

export const isTooLarge = (error: unknown): boolean =>
  error instanceof ApiError &&
  (error.status === 413 || /request is too large|larger than max/.test(error.message));
