// Times the built client against bare `fetch`. Give it a throwaway server in DUECALL_URL and
// DUECALL_API_KEY: it leaves about 200,000 triggers there, all due in 2099.

import { Client } from "../dist/index.js";

const client = new Client();
const url = "http://127.0.0.1:9/";
const at = "2099-01-01T00:00:00Z";

/** Makes the call that the client would make, by hand. */
async function bare(path, body) {
  const headers = {
    "ttr-api-key": process.env.DUECALL_API_KEY,
    "ttr-idempotency-key": crypto.randomUUID(),
  };
  const init = { method: "POST", headers, body: JSON.stringify(body) };
  const reply = await fetch(process.env.DUECALL_URL + path, init);
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

async function milliseconds(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

const calls = { client: [], fetch: [] };
for (let n = 0; n < 2000; n++) {
  const body = { n };
  calls.client.push(await milliseconds(() => client.schedule(url, { at, json: body })));
  calls.fetch.push(await milliseconds(() => bare("/triggers", { url, scheduledAt: at, body })));
}
for (const [name, times] of Object.entries(calls)) {
  const median = times.sort((a, b) => a - b)[times.length / 2];
  console.log(`One call by ${name}: ${median.toFixed(3)} ms (median)`);
}

const numbers = Array.from({ length: 100_000 }, (_, n) => n);
const byClient = await milliseconds(() =>
  client.bulk({ upserts: numbers.map((n) => ({ url, at, customKey: `a${n}`, json: { n } })) }),
);
const byFetch = await milliseconds(async () => {
  const items = numbers.map((n) => ({ url, scheduledAt: at, customKey: `b${n}`, body: { n } }));
  while (items.length > 0) await bare("/bulk", { upserts: items.splice(0, 10_000) });
});
console.log(`100,000 items: ${byClient.toFixed()} ms by client, ${byFetch.toFixed()} ms by fetch`);
