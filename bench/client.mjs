// Times the TypeScript client against the same calls from bare `fetch`, and prints the seconds.

const [built, url, body, calls, items] = process.argv.slice(2);
const { Client } = await import(built);
const client = new Client();
const json = JSON.parse(body);
const at = "now | add 20d";
const item = { url, scheduledAt: at, headers: { "content-type": "application/json" }, body };

async function post(path, value) {
  const response = await fetch(process.env.DUECALL_URL + path, {
    method: "POST",
    headers: { "ttr-api-key": process.env.DUECALL_API_KEY },
    body: JSON.stringify(value),
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function secondsFor(call) {
  const started = performance.now();
  await call();
  return (performance.now() - started) / 1000;
}

const many = (make) => Array.from({ length: Number(items) }, make);

async function bulkByHand() {
  const { maxItems } = await client.call("getLimits");
  const upserts = many(() => item);
  while (upserts.length) await post("/bulk", { upserts: upserts.splice(0, maxItems) });
}

const pairs = [];
while (pairs.length < Number(calls)) {
  const bare = await secondsFor(() => post("/triggers", item));
  pairs.push([bare, await secondsFor(() => client.schedule(url, { at, json }))]);
}
const bare = await secondsFor(bulkByHand);
const ours = await secondsFor(() => client.bulk({ upserts: many(() => ({ url, at, json })) }));
console.log(JSON.stringify({ pairs, bulk: [bare, ours] }));
