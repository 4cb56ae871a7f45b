/** Why a caller is turned away at the door, in OAuth's terms. Its message is shown to the caller. */
export class Denial extends Error {
  readonly status: number;
  readonly code: string;

  constructor(status: number, code: string, message: string) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

export const invalidToken = (message: string): Denial => new Denial(401, 'invalid_token', message);

export const accessDenied = (message: string): Denial => new Denial(403, 'access_denied', message);

export const slowDown = (message: string): Denial => new Denial(429, 'slow_down', message);

export const unavailable = (cause: string): Denial =>
  new Denial(503, 'temporarily_unavailable', `${cause}; try again shortly`);

export const unreachable = (message: string): Denial => new Denial(502, 'unreachable', message);
