#include "schema/fields/missing.h"

#include "epitaph/v1/report.pb.h"
#include "schema/text/text.h"

namespace epitaph {

void add_missing(v1::Report& report, std::string_view what, std::string_view why) {
  v1::Missing& missing = *report.add_missing();
  missing.set_what(valid_utf8(what));
  missing.set_why(valid_utf8(why));
}

}  // namespace epitaph
