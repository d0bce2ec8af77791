#pragma once

#include <string_view>

namespace epitaph {
namespace v1 {
class Report;
}

// Notes what a report lacks. The texts may be any bytes.
void add_missing(v1::Report& report, std::string_view what, std::string_view why);

}  // namespace epitaph
