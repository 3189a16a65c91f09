/** One error for each `_tag` of the API. */

import type { Problem } from "./types.js";

/** A refusal. As itself, it stands for a reply that is not duecall's, such as a proxy's 404. */
export class DuecallError extends Error {
  override name = "DuecallError";
  /** The fields at fault, if any are. */
  problems: Problem[] = [];
  /** After `bulk`, how many entries had been applied before the call that failed. */
  declare applied?: number;
}

export class BadRequest extends DuecallError {
  override name = "BadRequest";
}

export class Unauthorized extends DuecallError {
  override name = "Unauthorized";
}

/** The month's quota is used up, or a limit of the project is reached. */
export class QuotaExceeded extends DuecallError {
  override name = "QuotaExceeded";
  /** When the quota starts again. A limit has no such time. */
  declare resetsAt?: string;
}

export class Forbidden extends DuecallError {
  override name = "Forbidden";
}

export class NotFound extends DuecallError {
  override name = "NotFound";
}

export class MethodNotAllowed extends DuecallError {
  override name = "MethodNotAllowed";
}

export class Conflict extends DuecallError {
  override name = "Conflict";
}

export class Gone extends DuecallError {
  override name = "Gone";
}

export class PayloadTooLarge extends DuecallError {
  override name = "PayloadTooLarge";
}

export class InternalError extends DuecallError {
  override name = "InternalError";
}

/** The server gave no reply, or said to try later. The change may or may not have been made. */
export class Unavailable extends DuecallError {
  override name = "Unavailable";
}

/** A request is not signed with any of the secrets, was altered, or is too old. */
export class InvalidSignature extends Unauthorized {
  override name = "InvalidSignature";
}
