// The OpenAPI document as a page.
import { noAnswer } from "./api.js";
import { $, fill, h } from "./dom.js";
import { markdown } from "./markdown.js";

let spec;
const resolve = (schema) => (schema.$ref ? spec.components.schemas[schema.$ref.split("/").pop()] : schema);

function typeOf(reference) {
  const schema = resolve(reference);
  if (reference.$ref && schema.properties) return schema.title;
  if (schema.const) return schema.const;
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" | ");
  if (schema.enum) return schema.enum.join(" | ");
  if (schema.prefixItems) return `[${schema.prefixItems.map(typeOf).join(", ")}]`;
  return schema.type === "array" ? `${typeOf(schema.items)}[]` : (schema.type ?? "any");
}

function fieldRow(name, place, schema, required, description) {
  const note = required ? "required" : schema.default != null && `default ${JSON.stringify(schema.default)}`;
  return h("tr", h("td", h("code", name), h("small", place)), h("td", typeOf(schema), h("small", note)), h("td", description));
}

const fieldsOf = ({ properties = {} }) =>
  h("table", Object.entries(properties).map(([name, each]) => h("tr", h("td", h("code", name)), h("td", typeOf(each)), h("td", each.description))));

function answer({ description, content }) {
  const body = resolve(content?.["application/json"]?.schema ?? {});
  return [h("h3", "Returns"), body.properties ? fieldsOf(body) : markdown(description)];
}

function operation({ path, method, description = "", parameters = [], requestBody, responses }) {
  const json = requestBody?.content["application/json"]?.schema;
  const body = resolve(json?.anyOf?.[0] ?? json ?? {});
  const rows = [
    ...parameters.map((each) => fieldRow(each.name, each.in, each.schema, each.required, each.description)),
    ...Object.entries(body.properties ?? {}).map(([name, each]) => fieldRow(name, "body", each, body.required?.includes(name), each.description)),
  ];
  const summary = h("summary", h("span.tag", method.toUpperCase()), " ", h("code", path));
  return h("details.record", summary, markdown(description), rows.length > 0 && h("table", rows), answer(responses[200]));
}

async function draw() {
  spec = await fetch("/openapi.json").then((response) => response.json()).catch(noAnswer);
  const operations = Object.entries(spec.paths).flatMap(([path, methods]) => Object.entries(methods).map(([method, each]) => ({ path, method, ...each })));
  const groups = Object.groupBy(operations, (each) => each.tags[0]);
  const types = Object.entries(spec.components.schemas).map(([name, each]) => h("details.record", h("summary", h("code", name)), fieldsOf(each)));
  fill(
    $("operations"),
    Object.entries(groups).map(([tag, members]) => [h("h2", tag), h("div.card", members.map(operation))]),
    [h("h2", "Types", h("small", "every error is a Failure")), h("div.card", types)],
  );
}

draw().catch((error) => fill($("operations"), h("p.error", { role: "alert" }, error.message)));
