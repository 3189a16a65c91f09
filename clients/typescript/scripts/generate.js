// Writes src/generated from this checkout's OpenAPI document. With --check, fails if it is stale.

import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import openapiTS, { astToString } from "openapi-typescript";

const HEADER = "// Generated from the OpenAPI document by `npm run generate`. Do not edit.\n\n";
const PRINT_DOCUMENT = `
import json, duecall.api.app
from duecall.api.openapi.document import document
print(json.dumps(document()))`;

/** Returns the document, by the checkout's own Python if it has one. */
function readDocument() {
  const own = fileURLToPath(new URL("../../../.venv/bin/python", import.meta.url));
  const python = existsSync(own) ? own : "python3";
  const document = JSON.parse(execFileSync(python, ["-c", PRINT_DOCUMENT], { maxBuffer: 2 ** 26 }));
  // The client schedules by POST /triggers, and the other two are not a client's business.
  for (const path of ["/schedule", "/metrics", "/openapi.json"]) delete document.paths[path];
  return document;
}

/** Returns the source of a table of what the client must know of each operation as it runs. */
function routes(document) {
  const lines = Object.entries(document.paths).flatMap(([path, operations]) =>
    Object.entries(operations).map(([method, { operationId, parameters = [] }]) => {
      const takesKey = parameters.some(({ name }) => name === "ttr-idempotency-key");
      const route = `method: "${method.toUpperCase()}", path: "${path}", takesKey: ${takesKey}`;
      return `  ${operationId}: { ${route} },\n`;
    }),
  );
  return `export const routes = {\n${lines.sort().join("")}} as const;\n`;
}

/** Returns the source of the types. Refusals are left out, since the client throws those. */
async function types(document) {
  for (const operation of Object.values(document.paths).flatMap(Object.values)) {
    const successes = Object.entries(operation.responses).filter(([status]) => status < "300");
    operation.responses = Object.fromEntries(successes);
  }
  return astToString(await openapiTS(document));
}

const document = readDocument();
const files = { "routes.ts": routes(document), "schema.ts": await types(document) };
for (const [name, source] of Object.entries(files)) {
  const file = new URL(`../src/generated/${name}`, import.meta.url);
  if (!process.argv.includes("--check")) {
    writeFileSync(file, HEADER + source);
  } else if (readFileSync(file, "utf8") !== HEADER + source) {
    console.error(`src/generated/${name} is stale: npm --prefix clients/typescript run generate`);
    process.exitCode = 1;
  }
}
