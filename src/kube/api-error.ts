import { shorten } from '../api/text.ts';

/** The API server's refusal. Failures to reach it are plain errors. */
export class ApiError extends Error {
  override readonly name = 'ApiError';
  /** The HTTP status, such as 409. */
  readonly status: number;
  /** Kubernetes' word for it, such as `Conflict` or `AlreadyExists`; empty if it gave none. */
  readonly reason: string;

  constructor(status: number, reason: string, message: string) {
    super(message);
    this.status = status;
    this.reason = reason;
  }
}

export function isApiError(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** The body is a Status object, unless a proxy on the way answered. */
export function refusal(status: number, body: string): ApiError {
  const fallback = `The API server answered ${status}: ${shorten(body.trim(), 200)}`;
  try {
    const { reason = '', message = fallback } = JSON.parse(body) as { reason?: string; message?: string };
    return new ApiError(status, reason, message);
  } catch {
    return new ApiError(status, '', fallback);
  }
}
