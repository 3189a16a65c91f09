/** Sends any number of entries to `/bulk`, in calls of a size that the server takes. */

import type { CallOptions, Connection } from "./connection.js";
import { DuecallError } from "./errors.js";
import { type Item, type Move, type Reference, toFields } from "./items.js";
import type { CallLimits, Changes, Problem } from "./types.js";

export interface Bulk {
  upserts?: Iterable<Item>;
  cancels?: Iterable<Reference>;
  moves?: Iterable<Move>;
  /** Checks the entries and writes nothing. */
  dryRun?: boolean;
}

const LISTS = ["upserts", "cancels", "moves"] as const;
// Room in a call for what surrounds its entries.
const ENVELOPE_BYTES = 1024;
const UTF8 = new TextEncoder();

interface Entry {
  list: (typeof LISTS)[number];
  /** Its position in the caller's list. */
  index: number;
  json: string;
}

/** Applies the entries in order, and returns the results of all the calls as one. */
export async function sendBulk(
  connection: Connection,
  bulk: Bulk,
  { idempotencyKey, signal }: CallOptions,
): Promise<Changes> {
  const entries = entriesOf(bulk);
  const dryRun = bulk.dryRun ?? false;
  const key = idempotencyKey || crypto.randomUUID();
  const replies: Changes[] = [];
  for (let sent = 0; sent < entries.length; ) {
    const batch = fitting(entries, sent, await connection.limits(signal));
    const lists = LISTS.map((name) => `"${name}":[${jsonOf(batch, name)}]`);
    const json = `{${lists},"dryRun":${JSON.stringify(dryRun)}}`;
    const call = { method: "POST", target: "/bulk", json, dryRun, signal };
    try {
      const idempotencyKey = dryRun ? undefined : `${key}.${sent}`;
      replies.push((await connection.send({ ...call, idempotencyKey })) as Changes);
      sent += batch.length;
    } catch (error) {
      if (!(error instanceof DuecallError)) throw error;
      throw inTermsOfTheWhole(error, batch, dryRun ? 0 : sent);
    }
  }
  return merged(replies);
}

/** Returns every entry as JSON, so that one that cannot be written stops all before any is sent. */
function entriesOf(bulk: Bulk): Entry[] {
  const { upserts, cancels, moves, dryRun, ...others } = bulk;
  if (Symbol.iterator in bulk || Object.keys(others).length > 0) {
    throw new TypeError("bulk takes an object with upserts, cancels, moves and dryRun.");
  }
  return LISTS.flatMap((list) =>
    Array.from<object, Entry>(bulk[list] ?? [], (entry, index) => ({
      list,
      index,
      json: JSON.stringify(toFields(entry)),
    })),
  );
}

/** Returns as many entries from `start` on as fit in one call, and at least one. */
function fitting(entries: Entry[], start: number, { maxItems, maxBulkBytes }: CallLimits): Entry[] {
  const batch = entries.slice(start, start + maxItems);
  let bytes = ENVELOPE_BYTES;
  const over = batch.findIndex(({ json }) => {
    bytes += UTF8.encode(json).length + 1;
    return bytes > maxBulkBytes;
  });
  return over < 0 ? batch : batch.slice(0, Math.max(over, 1));
}

function jsonOf(batch: Entry[], list: string): string[] {
  return batch.filter((entry) => entry.list === list).map((entry) => entry.json);
}

/** Returns a batch's error with positions in the caller's lists, and how much was applied. */
function inTermsOfTheWhole(error: DuecallError, batch: Entry[], applied: number): DuecallError {
  const moved = ({ path, ...problem }: Problem): Problem => ({
    ...problem,
    path: path.replace(/^(\w+)\[(\d+)\]/, (_, list, index) => {
      const first = batch.find((entry) => entry.list === list)?.index ?? 0;
      return `${list}[${first + Number(index)}]`;
    }),
  });
  error.applied = applied;
  error.problems = error.problems.map(moved);
  const why = error.problems.map(({ path, message }) => `${path}: ${message}`).join("; ");
  const before = applied ? `The first ${applied} entries were applied. In the next call: ` : "";
  error.message = before + (why || error.message);
  return error;
}

function merged(replies: Changes[]): Changes {
  const summary: Record<string, number> = {
    created: 0,
    updated: 0,
    unchanged: 0,
    cancelled: 0,
    not_found: 0,
  };
  for (const [operation, count] of replies.flatMap((reply) => Object.entries(reply.summary))) {
    summary[operation] = (summary[operation] ?? 0) + count;
  }
  return { results: replies.flatMap((reply) => reply.results), summary };
}
