import { shorten } from '../api/text.ts';

/** An entry of a Status's `details.causes`. */
interface Cause {
  reason?: string;
  field?: string;
  message?: string;
}

/** The API server's refusal. Failures to reach it are plain errors. */
export class ApiError extends Error {
  override readonly name = 'ApiError';
  /** The HTTP status, such as 409. */
  readonly status: number;
  /** Kubernetes' word for it, such as `Conflict` or `AlreadyExists`; empty if it gave none. */
  readonly reason: string;
  readonly causes: Cause[];

  constructor(status: number, reason: string, message: string, causes: Cause[] = []) {
    super(message);
    this.status = status;
    this.reason = reason;
    this.causes = causes;
  }
}

export function isApiError(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** The body is a Status object, unless a proxy on the way answered. */
export function refusal(status: number, body: string): ApiError {
  const fallback = `The API server answered ${status}: ${shorten(body.trim(), 200)}`;
  try {
    const said = JSON.parse(body) as { reason?: string; message?: string; details?: { causes?: Cause[] } };
    return new ApiError(status, said.reason ?? '', said.message ?? fallback, said.details?.causes);
  } catch {
    return new ApiError(status, '', fallback);
  }
}
