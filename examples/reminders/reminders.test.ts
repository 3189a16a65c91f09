import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { after, beforeEach, test } from "node:test";
import { Kit } from "duecall/testing";
import { book, cancel, type Message, receiver } from "./reminders.js";

let sent: Message[];
let failures: number;

// The real receiver on a real port. Only the provider of text messages is made up.
const kit = await Kit.start({ start: "2030-01-01" });
const { secret } = await kit.client.call("createSigningSecret");
const handler = receiver(secret, async (message) => {
  if (failures-- > 0) throw new Error("The provider is down");
  sent.push(message);
});
const server = createServer(handler).listen(0, "127.0.0.1");
await once(server, "listening");
const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/remind`;
await kit.passThrough(url);

beforeEach(() => {
  sent = [];
  failures = 0;
});

after(async () => {
  await kit.stop();
  server.close();
});

/** Books the appointment at a day and an hour, both counted from the kit's time. */
function bookAt(day: number, hour: number) {
  const startsAt = new Date(kit.now.getTime() + (day * 24 + hour) * 3_600_000);
  return book(kit.client, url, { id: "7", phone: "+447700900123", startsAt, timezone: "UTC" });
}

/** Lets ten days pass, up to another midnight, and returns when duecall made its requests. */
async function requestTimes() {
  const start = kit.now.getTime();
  return (await kit.advance("10d")).map(({ time }) => {
    const day = Math.floor((Date.parse(time) - start) / 86_400_000);
    return `day ${day} ${time.slice(11, 19)}`;
  });
}

test("a patient is reminded a day before and two hours before", async () => {
  await bookAt(5, 15);
  assert.deepEqual(await requestTimes(), ["day 4 15:00:00", "day 5 13:00:00"]);
  assert.equal(sent.length, 2);
  assert.match(sent[0].text, /^Your appointment is on .*15:00/);
});

test("moving an appointment moves its reminders", async () => {
  await bookAt(5, 15);
  await bookAt(8, 12);
  assert.deepEqual(await requestTimes(), ["day 7 12:00:00", "day 8 10:00:00"]);
});

test("an appointment that is moved to today gets the last reminder alone", async () => {
  await bookAt(5, 15);
  await bookAt(0, 15);
  assert.deepEqual(await requestTimes(), ["day 0 13:00:00"]);
});

test("a cancelled appointment gets none", async () => {
  await bookAt(5, 15);
  await cancel(kit.client, "7");
  assert.deepEqual(await requestTimes(), []);
});

test("an early reminder waits until eight", async () => {
  await bookAt(5, 9);
  assert.deepEqual(await requestTimes(), ["day 4 09:00:00", "day 5 08:00:00"]);
});

test("a reminder is tried again when the provider fails", async () => {
  failures = 1;
  await bookAt(0, 15);
  assert.deepEqual(await requestTimes(), ["day 0 13:00:00", "day 0 13:00:30"]);
  assert.equal(sent.length, 1);
});

test("nobody but duecall can have a message sent", async () => {
  const reply = await fetch(url, { method: "POST", body: '{"phone": "1", "text": "Hello"}' });
  assert.deepEqual([reply.status, sent], [401, []]);
});
