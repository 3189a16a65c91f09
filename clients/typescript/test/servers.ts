/** HTTP servers on loopback, which stand for a target or for a proxy in front of duecall. */

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";

export interface Received {
  request: IncomingMessage;
  body: Buffer;
}

type Handler = (received: Received, response: ServerResponse) => unknown;

/** Starts a server, which does not keep the process alive, and returns its URL. */
export async function serve(handle: Handler): Promise<string> {
  const server = createServer(async (request, response) => {
    response.setHeader("connection", "close");
    await handle({ request, body: await buffer(request) }, response);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Starts a target, and returns its URL and the first request that it will get. */
export async function target(): Promise<{ url: string; first: Promise<Received> }> {
  let arrive: (received: Received) => void;
  const first = new Promise<Received>((resolve) => {
    arrive = resolve;
  });
  const url = await serve((received, response) => response.end(() => arrive(received)));
  // A timer keeps the process alive while it waits.
  const patience = setTimeout(() => {}, 20_000);
  return { url, first: first.finally(() => clearTimeout(patience)) };
}

export async function all<T>(entries: AsyncIterable<T>): Promise<T[]> {
  const found = [];
  for await (const entry of entries) found.push(entry);
  return found;
}
