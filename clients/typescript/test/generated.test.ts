// The package's types are made with openapi-typescript's defaults, as a caller's own would be.

import assert from "node:assert/strict";
import { test } from "node:test";
import { type BodyOf, Client, type ReplyOf } from "duecall";

test("a body of the generated type may give part of a retry policy, and schedules", async () => {
  const item: BodyOf<"scheduleItem"> = {
    url: "http://127.0.0.1:9/never",
    scheduledAt: "2099-01-01",
    retry: { maxAttempts: 5 },
  };
  const response = await fetch(`${process.env.DUECALL_URL}/triggers`, {
    method: "POST",
    headers: { "ttr-api-key": String(process.env.DUECALL_API_KEY) },
    body: JSON.stringify(item),
  });
  const { triggerId } = (await response.json()) as ReplyOf<"scheduleItem">;
  assert.equal((await new Client().job(triggerId)).retry?.maxAttempts, 5);
});
