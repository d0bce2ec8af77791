// Writes generated/schema.ts: the .proto files as the types of their JSON, as the server prints it.
import { mkdirSync, writeFileSync } from "node:fs";
import protobuf from "protobufjs";

const root = new protobuf.Root();
root.resolvePath = (_, path) => `../schema/proto/${path}`;
root.loadSync(["epitaph/v1/admin.proto"], { keepCase: true }).resolveAll();

const nameOf = (type) => type.fullName.replace(".epitaph.v1.", "").replaceAll(".", "");

function valueType(field) {
  if (field.resolvedType) return nameOf(field.resolvedType);
  if (field.type === "bool") return "boolean";
  if (field.type === "string" || field.type === "bytes") return "string";
  return field.type.endsWith("64") ? "Int64" : "number";
}

/** A request may leave out any field, and a report leaves out those that are unset. */
function mayBeAbsent(field) {
  if (field.parent.name.endsWith("Request") || field.parent.filename.endsWith("report.proto"))
    return true;
  return !!field.partOf || (field.resolvedType instanceof protobuf.Type && !field.repeated);
}

function member(field) {
  const value = valueType(field);
  const type = field.map ? `Record<string, ${value}>` : field.repeated ? `${value}[]` : value;
  return `  ${field.name}${mayBeAbsent(field) ? "?" : ""}: ${type};\n`;
}

function declaration(item) {
  if (item instanceof protobuf.Enum) {
    const names = Object.keys(item.values).filter((name) => !name.endsWith("_UNSPECIFIED"));
    return `export type ${nameOf(item)} = "${names.join('" | "')}";\n`;
  }
  if (item instanceof protobuf.Service) {
    const methods = item.methodsArray.map(
      (each) => `  ${each.name}: [${each.requestType}, ${each.responseType}];\n`,
    );
    return `export interface ${item.name}Methods {\n${methods.join("")}}\n`;
  }
  const own = `export interface ${nameOf(item)} {\n${item.fieldsArray.map(member).join("")}}\n`;
  return own + item.nestedArray.map(declaration).join("");
}

mkdirSync("generated", { recursive: true });
writeFileSync(
  "generated/schema.ts",
  `// Written by web/generate-types.js. Bytes are in base64.
export type Int64 = string;
${root.lookup("epitaph.v1").nestedArray.map(declaration).join("")}`,
);
