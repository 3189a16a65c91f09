import assert from "node:assert/strict";
import { test } from "node:test";
import { Kit } from "duecall/testing";
import { all } from "./servers.js";

test("a kit runs scripted targets on its clock, until it is stopped", async () => {
  const kit = await Kit.start({ start: new Date("2030-01-01") });
  try {
    await kit.on("https://app.example/*", "dns", { status: 503 }, 200);
    const options = { at: "now | add 31d", json: [1], retry: { maxAttempts: 5 } };
    await kit.client.schedule("https://app.example/invoice", options);
    assert.deepEqual(await kit.advance("30d"), []);

    const sent = await kit.advanceTo(new Date("2030-03-01"));

    assert.deepEqual([sent.length, sent[0]?.body], [3, "[1]"]);
    assert.equal(sent[0]?.time, "2030-02-01T00:00:00.000Z");
    assert.deepEqual([await kit.advance(), kit.now], [[], new Date("2030-03-01")]);
    const statuses = (await all(kit.client.executions())).map((each) => each.httpStatus);
    assert.deepEqual(statuses, [200, 503, null]);
  } finally {
    await kit.stop();
  }
  await assert.rejects(kit.advance(), { name: "Unavailable" });
});

test("a kit that is never stopped lets the tests end", async () => {
  const kit = await Kit.start({ start: "2031-05-01T09:00+02:00" });
  assert.deepEqual(kit.now, new Date("2031-05-01T07:00Z"));
});

test("a kit that cannot start says why", async () => {
  await assert.rejects(Kit.start({ command: ["./no-duecall"] }), /Install the duecall server/);
  await assert.rejects(Kit.start({ start: "whenever" }), /--start.*whenever/);
});
