// Keeps secrets out of reports. docs/privacy.md has the rules.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace epitaph {

namespace v1 {
class Report;
}

// Masks one process's data, and remembers the secrets it meets in order to mask them wherever else
// they appear. It compiles nothing, so it is free to make. Masking twice changes nothing more.
class Redactor {
 public:
  // Give it the report with the process's WHOLE environment: it learns the secrets there, and then
  // keeps only the allowed variables. Covers arguments, JVM options, the message, annotations,
  // breadcrumbs, blobs, thread names, registers and an attachment named "hs_err".
  void redact(v1::Report& report);

  // For a log that arrives after its report was redacted, by the same Redactor if possible. Removes
  // the dumps of memory and masks the rest.
  std::string redact_hs_err(std::string_view log);

 private:
  std::vector<std::string> secrets_;
};

}  // namespace epitaph
