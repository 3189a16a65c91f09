/** Short names for the types that are generated from the OpenAPI document. */

import type { components, operations } from "./generated/schema.js";

/** Every shape of the API by its name, as in `Schemas["TagPolicy"]`. */
export type Schemas = components["schemas"];

export type Callback = Schemas["Callback"];
export type CallLimits = Schemas["CallLimits"];
export type Change = Schemas["Change"];
export type Changes = Schemas["Changes"];
export type Execution = Schemas["Execution"];
export type Generator = Schemas["Generator"];
export type Job = Schemas["Job"];
export type Problem = Schemas["Problem"];
export type Scheduled = Schemas["Scheduled"];

/** The `operationId` of a call in the OpenAPI document. */
export type Operation = keyof operations;

type Json<Body> = { content: { "application/json": Body } };

/** The JSON body that an operation takes. */
export type BodyOf<O extends Operation> = [NonNullable<operations[O]["requestBody"]>] extends [
  Json<infer Body>,
]
  ? Body
  : never;

/** The query parameters that an operation takes. */
export type QueryOf<O extends Operation> = NonNullable<operations[O]["parameters"]["query"]>;

/** What an operation answers with, which is nothing for a 204. */
export type ReplyOf<O extends Operation> = operations[O]["responses"] extends {
  200: Json<infer Reply>;
}
  ? Reply
  : undefined;

/** The parts of a call. `path` is required if the operation's path has a parameter. */
export type InputOf<O extends Operation> = Pick<operations[O]["parameters"], "path"> & {
  query?: QueryOf<O>;
  body?: [NonNullable<operations[O]["requestBody"]>] extends [never] ? never : BodyOf<O>;
};
