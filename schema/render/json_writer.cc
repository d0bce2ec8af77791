#include "schema/render/json_writer.h"

#include "schema/text/text.h"

namespace epitaph {

JsonWriter& JsonWriter::key(std::string_view name) {
  text(name);
  out_ += ':';
  needs_comma_ = false;
  return *this;
}

void JsonWriter::text(std::string_view value) {
  raw("\"");
  append_json_escaped(out_, value);
  out_ += '"';
}

void JsonWriter::raw(std::string_view json) {
  if (needs_comma_) out_ += ',';
  out_ += json;
  needs_comma_ = true;
}

}  // namespace epitaph
