#include "schema/render/json_writer.h"

#include "schema/render/names.h"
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

void JsonWriter::time(const std::string& name, int64_t time_us) {
  if (time_us == 0) return;
  field(name, rfc3339(time_us));
  field(name + "_us", time_us);
}

void JsonWriter::raw(std::string_view json) {
  if (needs_comma_) out_ += ',';
  out_ += json;
  needs_comma_ = true;
}

}  // namespace epitaph
